import logging
import shutil

import pytest
import torch

import toy
from pyspeech.engine.checkpoints import FORMAT, save_tensors
from pyspeech.errors import UserError
from pyspeech.experiment.registry import make_config
from pyspeech.storage.records import Format


def train(corpus, folder, source, iterations=1):
    schedule = {"max_iterations": iterations}
    return toy.train(toy.make_task(corpus), folder, None, schedule, steps=1, init_from=source)


@pytest.fixture
def source(toy_corpus, tmp_path):
    """An experiment with other priors, an output of another shape and a part too many."""
    weights = {n: t + 0.5 for n, t in toy.make_task(toy_corpus).build_model().state_dict().items()}
    weights |= {"output.bias": torch.ones(99), "decoder.weight": torch.ones(2)}
    (tmp_path / "source/final").mkdir(parents=True)
    save_tensors(tmp_path / "source/final/model.pt", FORMAT, {"weights": weights})
    save_tensors(tmp_path / "source/checkpoint.pt", FORMAT, {"model": weights})
    return weights


@pytest.mark.parametrize("path", ["", "final", "final/model.pt", "checkpoint.pt"])
def test_tensors_that_fit_are_copied_and_the_rest_listed(
    toy_corpus, tmp_path, source, path, caplog
):
    caplog.set_level(logging.INFO, "pyspeech")
    train(toy_corpus, tmp_path / "run", tmp_path / "source" / path)
    start = toy.checkpoint(tmp_path / "run", "000")["model"]
    fresh = [name for name in start if not torch.equal(start[name], source[name])]
    assert fresh == ["mean", "deviation", "log_priors", "output.bias"]
    assert f"Not copied: {', '.join(fresh)}" in caplog.messages
    assert "Not in this model: decoder.weight" in caplog.messages


def test_a_resumed_run_does_not_need_the_source(toy_corpus, tmp_path, source, monkeypatch):
    monkeypatch.chdir(tmp_path)
    values = {"train": {"init_from": "source"}}
    path = make_config(values, "conf", tmp_path).train.init_from
    train(toy_corpus, tmp_path / "run", path)
    shutil.rmtree(path)
    assert make_config(values, "conf", tmp_path).train.init_from == path
    assert len(train(toy_corpus, tmp_path / "run", path, 2).history.records) == 3


@pytest.mark.parametrize(
    ("record", "message"),
    [
        (None, "holds neither model.pt nor final/model.pt"),
        ({"other": 1}, "neither a pyspeech model nor a checkpoint"),
        ({"weights": {"other": torch.ones(1)}}, "no tensor of .* has a name and shape that fit"),
    ],
)
def test_a_useless_source_is_refused(toy_corpus, tmp_path, record, message):
    if record:
        save_tensors(tmp_path / "model.pt", FORMAT, record)
    with pytest.raises(UserError, match=f"train.init_from: .*{message}"):
        train(toy_corpus, tmp_path / "run", tmp_path)


def test_weights_of_a_later_release_are_refused(toy_corpus, tmp_path, source):
    save_tensors(tmp_path / "model.pt", Format("acoustic model", 2, (dict,)), {"weights": source})
    with pytest.raises(UserError, match=r"of version 2, .* upgrade pyspeech"):
        train(toy_corpus, tmp_path / "run", tmp_path)
