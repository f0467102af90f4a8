import pytest
import torch

from pyspeech.cli import main
from pyspeech.engine.distributed.ranks import Ranks
from pyspeech.engine.learner import Learner
from pyspeech.gpu_check import corpus, networks, worker
from pyspeech.gpu_check.agreement import check_agreement

CONFIGS = networks.configurations([], tiny=True)
FEED_FORWARD = {networks.FEED_FORWARD: CONFIGS[networks.FEED_FORWARD]}


@pytest.fixture
def folder(tmp_path):
    corpus.write_corpus(tmp_path, FEED_FORWARD.values(), tiny=True)
    return tmp_path


def test_every_network_is_checked_and_timed(tmp_path):
    corpus.write_corpus(tmp_path, CONFIGS.values(), tiny=True)
    lines = []
    assert worker.run_checks(tmp_path, CONFIGS, Ranks(), 0.0, lines.append) == []
    assert sum(line.endswith(" ok") for line in lines) == 2 * len(CONFIGS) + 2
    for name, line in zip(CONFIGS, lines[-len(CONFIGS) :], strict=True):
        network, *figures = line.replace(",", "").split()
        assert network == name and min(map(float, figures[:2])) > 0


def test_the_networks_of_full_size_have_valid_settings():
    configs = networks.configurations(["train.compile=true"], tiny=False)
    assert all(config.train.compile for config in configs.values())


@pytest.mark.parametrize("factor", [1.5, float("nan")])
def test_a_device_with_wrong_gradients_fails(folder, factor):
    [config] = FEED_FORWARD.values()
    task, models = corpus.open_task(folder, config), []
    build = task.build_model

    def spoil_all_but_the_first():
        models.append(build())
        if len(models) > 1:
            models[-1].output.weight.register_hook(lambda gradient: factor * gradient)
        return models[-1]

    task.build_model = spoil_all_but_the_first
    assert not next(check_agreement(task, config.train, Ranks())).passed


def test_a_run_that_loses_its_optimiser_on_resuming_fails(folder, monkeypatch):
    monkeypatch.setattr(
        Learner, "restore", lambda x, state: x.model.load_state_dict(state["model"])
    )
    failures = worker.run_checks(folder, FEED_FORWARD, Ranks(), 0.0, print)
    assert failures == ["feedforward resumes within an iteration"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "finds 0 GPUs here"),
        (["--ngpu", "-1"], "at least 0"),
        (["--set", "model.width=2"], "only `train` settings"),
        (["--ngpu", "0", "--set", "train.compil=true"], "did you mean compile?"),
    ],
)
def test_bad_arguments_are_refused_at_once(arguments, message, monkeypatch, caplog):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 0)
    assert main(["check-gpus", *arguments]) == 1
    assert message in caplog.text


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_this_machines_gpus_pass():
    assert main(["check-gpus"]) == 0
