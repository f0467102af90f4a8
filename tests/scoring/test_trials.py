import itertools
from pathlib import Path

import pytest

from pyspeech.cli import main
from pyspeech.errors import UserError
from pyspeech.scoring.trials import Trials

KALDI = "é-v-1 é-v-2 target\né-v-1 b-v-1 nontarget\nb-v-1 b-v-2 target\né-v-2 b-v-2 nontarget\n"
VOXCELEB = (
    "1 é/v/1.wav é/v/2.wav\n0 é/v/1.wav b/v/1.wav\n1 b/v/1.wav b/v/2.wav\n0 é/v/2.wav b/v/2.wav"
)
SCORES = "é-v-2 b-v-2 2\nb-v-1 b-v-2 1\nother b-v-1 9\né-v-1 b-v-1 -1e0\né-v-1 é-v-2 3\n"


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def score(trials, scores, *options):
    Path("trials").write_bytes(trials if isinstance(trials, bytes) else trials.encode())
    Path("scores").write_bytes(scores.encode())
    return main(["score", "eer", "trials", "scores", *options])


def listed(trials):
    rows = zip(trials.pairs, trials.targets, strict=True)
    return [(trials.names[a], trials.names[b], same) for (a, b), same in rows]


@pytest.mark.parametrize(
    "trials",
    [
        KALDI,
        VOXCELEB,
        KALDI.replace("\n", " \r\n\r\n").replace(" ", "\t").encode("utf-16"),
        "\ufeff" + KALDI.replace("é", "e\u0301"),
    ],
)
def test_either_format_is_scored_however_it_was_saved(trials, capsys):
    assert score(trials, SCORES) == 0
    assert capsys.readouterr().out.splitlines() == [
        "%EER 50.00 [ 4 trials, 2 targets ]",
        "minDCF 0.5000 [ target prior 0.01 ]",
        "Equal errors at the threshold 1.5",
    ]


@pytest.mark.parametrize(
    ("trials", "scores", "message"),
    [
        ("", SCORES, "trials: error rates need both target and nontarget"),
        ("a b target\n", SCORES, "trials: error rates need both"),
        (SCORES, KALDI, "trials, line 1: expected `enrol test target|nontarget`"),
        (KALDI + "a b\n", SCORES, "trials, line 5: expected"),
        (KALDI + "b-v-1 b-v-2 nontarget\n", SCORES, "lines 3 and 5: one trial has two labels"),
        (KALDI + "x y target\n", SCORES, "scores has no score for `x y`"),
        (KALDI, "", "scores has no score for"),
        (KALDI, SCORES + "b-v-1 b-v-2 7\n", "scores, lines 2 and 6: one trial has two scores"),
        (KALDI, SCORES + "a b nan\n", "scores, line 6: expected a score"),
        (KALDI, SCORES + "a b 0,5\n", "scores, line 6: expected a score"),
    ],
)
def test_a_faulty_file_is_named_with_its_line(trials, scores, message, capsys):
    assert score(trials, scores) == 1
    assert message in capsys.readouterr().err


def test_an_impossible_prior_is_refused(capsys):
    assert score(KALDI, SCORES, "--target-prior", "1") == 1
    assert "between 0 and 1" in capsys.readouterr().err


def test_paths_find_their_utterances_and_absent_ones_are_named():
    path = Path("trials")
    path.write_bytes(VOXCELEB.encode())
    known = ["é-v-1", "é-v-2", "b-v-1", "b/v/2.wav"]
    assert Trials.read(path).matched_to(known, path, "test").names == known
    with pytest.raises(UserError, match=r"trials names b/v/2\.wav, which test lacks"):
        Trials.read(path).matched_to(known[:3], path, "test")


def test_a_small_set_gives_every_pair_once():
    utt2spk = dict(zip("abcdefg", "xyxzyxx", strict=True))
    pairs = itertools.combinations(utt2spk, 2)
    expected = [(a, b, utt2spk[a] == utt2spk[b]) for a, b in pairs]
    found = [(*sorted((a, b)), same) for a, b, same in listed(Trials.among(utt2spk, 21))]
    assert sorted(found) == expected


@pytest.mark.parametrize(("speakers", "targets"), [(100, 500), (19_990, 10)])
def test_a_large_set_gives_the_same_sample_each_time(speakers, targets):
    utt2spk = {f"u{n}": f"s{n % speakers}" for n in range(20_000)}
    found = listed(Trials.among(utt2spk, 1000))
    assert found == listed(Trials.among(dict(reversed(utt2spk.items())), 1000))
    assert len({frozenset((a, b)) for a, b, _ in found if a != b}) == len(found) == 1000
    assert all(same == (utt2spk[a] == utt2spk[b]) for a, b, same in found)
    assert sum(same for _, _, same in found) == targets
