import tracemalloc

import numpy as np
import pytest
import torch

import toy
from inline import train_to_the_end
from pyspeech.data.plans import Examples, Sampling, plan_iteration, validation_batches
from pyspeech.nn.encoders.settings import ConvolutionalSettings
from pyspeech.tasks.hybrid import model as acoustic
from pyspeech.tasks.hybrid.model import AcousticModel


def log_likelihoods(model, features):
    [(_, outputs)] = model.runner().run([("only", features)])
    return outputs["log_likelihoods"]


def test_a_chunk_holds_its_own_frames_and_labels(toy_corpus):
    frames = toy.make_task(toy_corpus).training_set.plain
    batch = frames.load(Examples(*np.array([[0, 1], [50, 0], [5, 3], [0, 0]])))
    for row, (item, span) in enumerate([(0, slice(50, 55)), (1, slice(0, 3))]):
        features, labels = frames.utterance(item)
        assert batch.features[row, : batch.lengths[row]].tolist() == features[span].tolist()
        assert batch.labels[row].tolist() == [*labels[span], -1, -1][:5]
    assert batch.labelled == 8


@pytest.mark.parametrize("subsampling", [1, 3])
def test_cv_is_the_same_whole_and_in_pieces(toy_corpus, subsampling):
    task = toy.make_task(toy_corpus, subsampling=subsampling)
    model = task.build_model().eval()

    def loss(budget):
        batches = map(task.cv_set.load, validation_batches(task.cv_set.lengths, budget))
        sums = [task.validate(model, batch)["loss"] for batch in batches]
        return sum(part.total.item() for part in sums), sum(part.count for part in sums)

    assert loss(7) == pytest.approx(loss(10_000), rel=1e-6)
    assert loss(7)[1] == sum(task.cv_set.lengths)


@pytest.mark.parametrize(("subsampling", "frames_per_label"), [(1, 1), (2, 2), (2, 1), (4, 2)])
def test_a_long_utterance_scores_the_same_in_windows(monkeypatch, subsampling, frames_per_label):
    settings = ConvolutionalSettings(
        channels=2, layers=2, width=8, kernel=3, subsampling=subsampling
    )
    model = AcousticModel(settings, 10, 5, frames_per_label).eval()
    features = np.random.default_rng(0).normal(size=(101, 10)).astype(np.float32)
    whole = log_likelihoods(model, features)
    monkeypatch.setattr(acoustic, "_WINDOW_LABELS", 7)
    assert whole.shape == (-(-101 // frames_per_label), 5)
    np.testing.assert_allclose(log_likelihoods(model, features), whole, atol=1e-5)


def test_likelihoods_are_posteriors_over_floored_priors(tmp_path):
    settings = ConvolutionalSettings(channels=2, layers=1, width=4)
    model = AcousticModel(settings, 10, 3, 1)
    model.set_priors(np.array([225, 75, 0]))
    torch.nn.init.zeros_(model.output.weight)
    model.output.bias.data = torch.tensor([0.5, 0.25, 0.25]).log()
    model.save(tmp_path / "model.pt")
    loaded = AcousticModel.load(tmp_path / "model.pt", settings)
    scores = log_likelihoods(loaded, np.zeros((1, 10), "f"))
    np.testing.assert_allclose(
        np.exp(scores[0]), [0.5 * 301 / 225, 0.25 * 301 / 75, 0.25 * 301], rtol=1e-5
    )


def test_memory_in_a_pass_does_not_grow_with_the_corpus(tmp_path):
    def peak(utterances):
        corpus = tmp_path / str(utterances)
        toy.write_set(corpus / "train", [2000] * utterances)
        toy.write_set(corpus / "dev", [10])
        task = toy.make_task(corpus, chunk=100, buffer=4000)
        tracemalloc.start()
        try:
            for examples in plan_iteration(task.plan, utterances, Sampling(0, 1, 20)).examples:
                task.training_set.load(examples)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(200) < 1.2 * peak(20)


def test_the_network_never_takes_more_of_a_long_utterance_than_the_budget(tmp_path):
    toy.write_set(tmp_path / "train", [30_000])
    toy.write_set(tmp_path / "dev", [30_000])
    schedule, sizes = {"max_iterations": 1}, []
    trainer = toy.make_trainer(
        toy.make_task(tmp_path, chunk=100),
        tmp_path,
        None,
        schedule,
        batch_size=100,
        max_frames=2000,
    )
    encoder = trainer.learner.model.encoder
    encoder.register_forward_pre_hook(lambda _, given: sizes.append(given[0][..., 0].numel()))
    assert train_to_the_end(trainer)
    assert 1500 < max(sizes) < 1.2 * 2000  # Each piece has a little context.


@pytest.mark.parametrize(("subsampling", "bins"), [(1, 1), (3, 5), (4, 40), (8, 13)])
def test_a_second_convolution_sees_no_padding_and_no_more_than_its_reach(
    monkeypatch, subsampling, bins
):
    sizes = {"channels": 3, "second_channels": 4, "layers": 1, "width": 8, "kernel": 3}
    model = AcousticModel(ConvolutionalSettings(**sizes, subsampling=subsampling), bins, 5, 1)
    features = torch.randn(1, 120, bins, generator=torch.Generator().manual_seed(0))
    scores, _ = model.eval().infer(features, torch.tensor([101]))
    monkeypatch.setattr(acoustic, "_WINDOW_LABELS", 7)
    [(_, outputs)] = model.runner().run([("", features[0, :101].numpy())])
    windowed = outputs["log_likelihoods"]
    np.testing.assert_allclose(windowed, scores["log_likelihoods"][0, :101].detach(), atol=1e-5)
