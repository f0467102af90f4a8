import itertools
import json
import subprocess
import time

import numpy as np
import pytest

from pyspeech.kaldi.archive import ArchiveWriter
from pyspeech.kaldi.layout import speaker_table
from pyspeech.kaldi.tables import write_table
from pyspeech.scoring.backend import Backend, BackendSettings, normalised, products
from pyspeech.scoring.fusion import Fusion
from pyspeech.scoring.plda import Plda, Scatter, lda
from pyspeech.scoring.trials import Trials
from pyspeech.scoring.verification import ErrorCurve

BETWEEN = np.array([[4, 1, 0], [1, 2, 0], [0, 0, 0.5]])
WITHIN = np.array([[1, -0.5, 0.3], [-0.5, 2, 0], [0.3, 0, 3]])
PAIRS = np.array(list(itertools.product(range(6), repeat=2)))


def sample(speakers):
    """Vectors from PLDA's own model, two to five for each speaker."""
    random = np.random.default_rng(0)
    owners = np.repeat(np.arange(speakers), random.integers(2, 6, speakers))
    means = random.multivariate_normal([1, 2, 3], BETWEEN, speakers)
    noise = random.multivariate_normal([0, 0, 0], WITHIN, len(owners))
    return means[owners] + noise, list(map(str, owners))


def covariances(plda):
    back = np.linalg.inv(plda.axes)
    return back.T @ np.diag(plda.spreads) @ back, back.T @ back


def log_density(vector, covariance):
    _, volume = np.linalg.slogdet(2 * np.pi * covariance)
    return -(volume + vector @ np.linalg.solve(covariance, vector)) / 2


def test_plda_recovers_the_covariances():
    found = covariances(Plda.fit(Scatter.of(*sample(10_000)), 0))
    np.testing.assert_allclose(found, [BETWEEN, WITHIN], atol=0.12)


def test_a_plda_score_is_the_ratio_of_two_gaussians():
    vectors, speakers = sample(50)
    plda = Plda.fit(Scatter.of(vectors, speakers), 0.1)
    between, within = covariances(plda)
    two = np.kron(np.eye(2), between + within)
    one = two + np.kron(1 - np.eye(2), between)
    joined = (vectors[PAIRS] - plda.mean).reshape(-1, 6)
    expected = [log_density(pair, one) - log_density(pair, two) for pair in joined]
    np.testing.assert_allclose(products(*plda.sides(vectors), PAIRS), expected)


def test_plda_scores_are_those_of_kaldi(tmp_path, kaldi_bin):
    vectors, speakers = sample(300)
    with ArchiveWriter(tmp_path / "vectors") as writer:
        for row, vector in enumerate(vectors):
            writer.write(str(row), vector)
    spk2utt = speaker_table({str(row): speaker for row, speaker in enumerate(speakers)})
    write_table(tmp_path / "spk2utt", {name: " ".join(rows) for name, rows in spk2utt.items()})
    np.savetxt(tmp_path / "trials", PAIRS, "%d")
    for program, *arguments in map(str.split, (
        "ivector-compute-plda ark:spk2utt ark:vectors plda",
        "ivector-plda-scoring --normalize-length=false plda ark:vectors ark:vectors trials scores",
    )):  # fmt: skip
        subprocess.run([kaldi_bin / program, *arguments], cwd=tmp_path, check=True)
    scores = products(*Plda.fit(Scatter.of(vectors, speakers), 0).sides(vectors), PAIRS)
    np.testing.assert_allclose(scores, np.loadtxt(tmp_path / "scores")[:, 2], atol=0.03)


def test_lda_of_two_speakers_is_fishers_direction():
    vectors = np.random.default_rng(0).multivariate_normal([0, 0, 0], WITHIN, (2, 5000))
    vectors[1] += [1, 1, 1]
    [axis] = lda(Scatter.of(vectors.reshape(-1, 3), ["a"] * 5000 + ["b"] * 5000), 3, 0).T
    assert abs(normalised(axis) @ normalised(np.linalg.solve(WITHIN, [1, 1, 1]))) > 0.999
    assert axis @ WITHIN @ axis == pytest.approx(1, abs=0.05)


def test_enrolment_averages_centred_embeddings_of_unit_length():
    backend = Backend(mean=np.ones(2))
    enrolled = backend.enrol([np.array([[101, 1], [1, 2]]), np.array([[4, 5]])])
    assert backend.score(enrolled, np.array([[0, 1]])) == pytest.approx([(0.6 + 0.8) / 2**0.5])


def test_adaptive_s_norm_uses_each_sides_nearest_impostors():
    cohort = np.array([[1, 0], [0.6, 0.8], [0, 1], [-1, 0]])
    backend = Backend(np.zeros(2), cohort=cohort, nearest=2)
    # The cosine is 0.8. The best impostors score 1 and 0.6, and 0.96 and 0.8.
    expected = ((0.8 - 0.8) / 0.2 + (0.8 - 0.88) / 0.08) / 2
    found = backend.score(np.array([[1, 0], [0.8, 0.6]]), np.array([[0, 1], [1, 0]]))
    assert found == pytest.approx([expected, expected])


@pytest.mark.parametrize("settings", [{}, {"lda": 2, "scoring": "plda", "snorm": 10}])
def test_a_stored_back_end_scores_alike_by_pairs_and_by_tables(settings):
    vectors, speakers = sample(50)
    backend = Backend.fit(vectors, speakers, BackendSettings(**settings))
    stored = Backend.from_record(json.loads(json.dumps(backend.record())))
    enrolled = backend.enrol(vectors[:60:10, None])
    table = stored.score(stored.enrol(vectors[:60:10, None]), PAIRS)
    np.testing.assert_allclose(table, backend.score(enrolled, PAIRS))
    [found] = backend.tables(enrolled[:3], enrolled[3:])
    np.testing.assert_allclose(found, table.reshape(6, 6)[3:, :3])


@pytest.mark.parametrize(("weight", "scores", "speaker"), [(0, [1, 0], 0), (0.7, [0.3, 0.7], 1)])
def test_fusion_weighs_the_scores_of_an_embeddings_parts(weight, scores, speaker):
    centred = np.array([[1.0] * 4, [-1.0] * 4])
    fusion = Fusion.fit(centred, ["a", "b"], 2, BackendSettings(statistics_weight=weight))
    vectors = np.array([[[1, 0, 0, 1]], [[0, 1, 1, 0]], [[2, 0, 5, 0]]])
    assert fusion.score(fusion.enrol(vectors), np.array([[0, 2], [1, 2]])) == pytest.approx(scores)
    assert fusion.identify(fusion.enrol(vectors[:2]), fusion.enrol(vectors[2:])) == [speaker]


@pytest.mark.parametrize("spread", [0, 1])
def test_fewer_utterances_than_dimensions_or_equal_ones_give_finite_scores(spread):
    vectors = np.random.default_rng(0).normal(1, spread, (6, 20))
    settings = BackendSettings(lda=10, scoring="plda", snorm=100)
    backend = Backend.fit(vectors, list("aabbcc"), settings)
    assert np.isfinite(backend.score(backend.enrol(vectors[:, None]), PAIRS)).all()


def test_a_million_trials_are_scored_in_under_ten_seconds():
    random, owners = np.random.default_rng(0), np.arange(5000) % 200
    vectors = random.normal(size=(200, 64))[owners] + random.normal(0, 2, (5000, 64))
    utt2spk = {str(row): str(owner) for row, owner in enumerate(owners)}
    backend = Backend.fit(
        vectors, list(utt2spk.values()), BackendSettings(scoring="plda", snorm=50)
    )
    trials = Trials.among(utt2spk, 1_000_000)
    began = time.thread_time()
    enrolled = backend.enrol(vectors[list(map(int, trials.names)), None])
    eer = ErrorCurve.of(backend.score(enrolled, trials.pairs), trials.targets).eer
    assert time.thread_time() - began < 10
    assert len(trials.pairs) == 1_000_000 and 5 < eer < 30
