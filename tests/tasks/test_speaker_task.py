import itertools

import numpy as np
import pytest
import torch
import torch.nn.functional as F

import voices
import workers
from pyspeech.data.plans import Sampling, plan_iteration
from pyspeech.engine.distributed.ranks import Ranks
from pyspeech.errors import UserError
from pyspeech.experiment.registry import make_config
from pyspeech.nn.speaker.settings import LOSSES
from pyspeech.scoring.verification import ErrorCurve
from pyspeech.tasks.base.network import padded
from pyspeech.tasks.speaker.speech import speech_input
from voices import GE2E


@pytest.fixture(scope="module")
def features(tmp_path_factory):
    return voices.write_features(tmp_path_factory.mktemp("voices"))


def ge2e(**loss):
    return GE2E | {"loss": GE2E["loss"] | loss}


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
@pytest.mark.parametrize("name", LOSSES)
def test_every_loss_reaches_the_first_layer(features, name, precision):
    groups = GE2E["groups"] if name in ("triplet", "ge2e") else None
    settings = {"loss": {"name": name}, "groups": groups, "train": {"precision": precision}}
    _, gradient = voices.gradient(features, **settings)
    assert gradient["encoder.layers.0.0.weight"].abs().sum() > 0


@pytest.mark.parametrize("segments", ["average", "all"])
def test_the_segment_loss_adds_its_weighted_gradient(features, segments):
    settings = [ge2e(segments=None), ge2e(segments=segments)]
    settings.append(ge2e(segments=segments, segment_weight=1))
    without, usual, whole = (
        voices.gradient(features, **each)[1]["embedding.weight"] for each in settings
    )
    assert (usual - without).norm() > 0.01 * without.norm()
    torch.testing.assert_close(usual - without, 0.2 * (whole - without), atol=1e-5, rtol=1e-3)


@pytest.mark.parametrize("segments", ["average", "all"])
def test_the_segment_loss_is_ge2e_on_windows_embedded_one_by_one(features, segments):
    task, _ = voices.make_task(
        features, **ge2e(segments=segments), crops={"shortest": 15, "longest": 15}
    )
    model = task.build_model()
    batch = task.training_set.load(next(plan_iteration(task.plan, 16, Sampling(0, 1, 1)).examples))
    cuts = [crop[None, start : start + 8] for crop in batch.features for start in (0, 5, 7)]
    states = torch.cat([model.encode(cut, torch.tensor([8]))[:, -1] for cut in cuts])
    windows = F.normalize(model.embedding(states)).view(1, 3, 2, 3, 6)
    expected = windows.flatten(2, 3) if segments == "all" else windows.mean(dim=3)
    found = task.losses(model, batch)["segment"]
    assert found.count == (18 if segments == "all" else 6)
    torch.testing.assert_close(found.total, model.loss(expected))


def test_the_attention_penalty_changes_the_gradient(features):
    without, usual = (
        voices.gradient(features, pooling={"name": "multihead", **penalty})[1]
        for penalty in ({"penalty": 0}, {})
    )
    assert not torch.equal(without["pooling.scores.2.weight"], usual["pooling.scores.2.weight"])
    assert torch.equal(without["embedding.weight"], usual["embedding.weight"])


def test_centring_hides_a_shift_of_all_embeddings_from_the_loss(features):
    plain, centred = (
        voices.gradient(features, groups={"center": center})[1]["embedding.bias"].abs().max()
        for center in (False, True)
    )
    assert centred < 1e-4 * plain


@pytest.mark.parametrize("center", [False, True])
def test_ge2e_gives_the_same_update_and_eer_on_one_and_two_processes(features, tmp_path, center):
    # Three groups: ranks hold unequal shares, and one of them two micro-batches.
    train = {"batch_size": 3, "steps": 2, "max_frames": 130, "learning_rate": 0.01}
    settings = GE2E | {"train": train, "groups": GE2E["groups"] | {"center": center}}
    update, records = voices.train(Ranks(), features, tmp_path / "1", settings)
    assert np.abs(update["embedding.weight"]).max() > 1e-3
    for found, history in workers.run(2, voices.train, features, tmp_path / "2", settings):
        for name in update:
            np.testing.assert_allclose(found[name], update[name], atol=2e-6)
        assert [record.cv for record in history] == [record.cv for record in records]


def test_three_processes_judge_each_cv_example_once_and_in_the_order_of_one(features):
    alone = voices.outputs_judged(Ranks(), features)
    assert sorted(alone) == list(range(16))
    assert workers.run(3, voices.outputs_judged, features) == [alone] * 3


def test_ge2es_weight_and_bias_learn_at_a_hundredth_of_the_rate(features, tmp_path):
    settings = ge2e(form="contrast") | {"train": {"batch_size": 4, "steps": 1, "learning_rate": 9}}
    update, _ = voices.train(Ranks(), features, tmp_path, settings)
    _, gradient = voices.gradient(features, **settings)
    for name, rate in (("loss.weight", 0.09), ("loss.bias", 0.09), ("embedding.bias", 9)):
        np.testing.assert_allclose(update[name], -rate * gradient[name], rtol=0.01)


def embed(model, inputs):
    return dict(model.embed([("only", inputs)]))["only"]


@pytest.mark.parametrize("settings", [{"input_statistics": 2}, GE2E])
def test_validation_gives_the_eer_of_utterances_embedded_alone(features, tmp_path, settings):
    task, _ = voices.make_task(features, **settings)
    torch.manual_seed(0)
    model = task.build_model().eval()
    inputs = [task.cv_set.features.read(name) for name in task.cv_set.names]
    alone = torch.tensor(np.array([embed(model, matrix)[:6] for matrix in inputs]))
    torch.testing.assert_close(model(*padded(inputs)).embeddings, alone)
    first, second = np.array(list(itertools.combinations(range(16), 2))).T
    scores = F.cosine_similarity(alone[first].double(), alone[second].double()).numpy()
    _, records = voices.train(Ranks(), features, tmp_path, settings | {"train": {"steps": 1}})
    assert records[0].cv == pytest.approx(ErrorCurve.of(scores, first % 4 == second % 4).eer)


@pytest.mark.parametrize("settings", [{}, GE2E])
@pytest.mark.parametrize("frames", [1, 30])
def test_constant_features_or_one_frame_give_a_finite_embedding(features, settings, frames):
    model = voices.make_task(features, **settings)[0].build_model().eval()
    assert np.isfinite(embed(model, np.ones((frames, 10), np.float32))).all()


def test_the_inputs_statistics_follow_the_pooled_vector(features):
    model = voices.make_task(features, input_statistics=2)[0].build_model()
    model.embedding = torch.nn.Identity()
    frames = model.mean + model.deviation * torch.tensor([[1.0], [4.0]])
    assert embed(model, frames.numpy())[16:36].tolist() == pytest.approx([5] * 10 + [3] * 10)
    raw = torch.cat([model.mean + 2.5 * model.deviation, 1.5 * model.deviation])
    np.testing.assert_allclose(embed(model, frames.numpy())[36:], raw, atol=1e-5)


def test_silence_is_dropped_before_the_mean_is_removed_unless_nothing_is_left():
    values = {"task": "speaker", "vad": {"frames_context": 0}, "input": {"cmvn": "utterance"}}
    config, frames = make_config(values, "settings"), np.float32([[0], [20], [0], [22]])
    assert speech_input(frames, config).tolist() == [[-1], [1]]
    assert speech_input(frames[::2], config).tolist() == [[0], [0]]


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"input": {"cmvn": "speaker"}}, "input.cmvn: would give away who speaks"),
        (GE2E | {"windows": None}, "set windows.length"),
        ({"loss": {"name": "triplet"}}, "set groups.speakers"),
        (GE2E | {"groups": {"utterances": 1}}, "groups.utterances to 2 or more"),
        ({"loss": {"name": "ge2e"}, "train": 3}, "train: expected a group"),
        ({"schedule": {"metric": "accuracy"}}, "choose from eer"),
        ({"trials": {"lists": {"tset": "x"}}}, "did you mean test"),
        ({"backend": {"statistics_weight": 0.5}}, "needs a model with input_statistics"),
        ({"crops": {"shortest": 500}}, "exceeds longest"),
        ({"pooling": {"name": "attention", "heads": 2}}, "pooling: heads has no effect"),
        ({"windows": {"pooling": {"penalty": 1}}}, "windows.pooling: penalty has no effect"),
        ({"pooling": {"width": 8}}, "width has no effect without a pooling that has attention"),
        (ge2e(segments=None, segment_weight=1), "segment_weight has no effect without segments"),
        ({"backend": {"shrinkage": 0.5}}, "shrinkage has no effect without lda or plda"),
    ],
)
def test_settings_that_cannot_work_are_refused(values, message):
    with pytest.raises(UserError, match=message):
        make_config({"task": "speaker", **values}, "settings")
