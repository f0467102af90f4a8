"""What a stage asks the queue for, and what its jobs then get."""

import os
import sys
from pathlib import Path
from types import ModuleType
from unittest.mock import patch

import pytest
import torch

from pyspeech.configuration import write_yaml
from pyspeech.experiment.layout import CONFIG_FILE, Experiment
from pyspeech.experiment.registry import make_config
from pyspeech.stages import stage as stage_module
from pyspeech.stages.infer import InferStage
from pyspeech.stages.options import Resources

DEVICES = []


def note_device(stage, job):
    DEVICES.append(job.device)


@pytest.fixture
def submitted(tmp_path, monkeypatch):
    """Submit an array, and give the queue's options and a function that runs one of its jobs."""
    experiment = Experiment(tmp_path, make_config({}, "test"))
    write_yaml(tmp_path / CONFIG_FILE, experiment.config)
    calls, script = [], ModuleType("script")
    script.note_device = note_device
    monkeypatch.setattr(stage_module, "submit", lambda *x, **queue: calls.append((x[2], queue)))
    monkeypatch.setattr("pyspeech.stages.messages.report_to_submitter", lambda *_: None)
    DEVICES.clear()

    def submit(resources, gpu):
        InferStage(experiment, resources).submit(note_device, 8, gpu=gpu)
        [(command, queue)] = calls
        arguments = ["1" if word == "JOB" else word for word in command[5:]]
        monkeypatch.setattr(sys, "argv", [str(Path(command[3])), *arguments])

        def run_job():
            with pytest.raises(SystemExit) as end:
                InferStage.run_job(script)
            return end.value.code

        return " ".join(queue.get("options", ())), run_job

    return submit


@pytest.mark.parametrize(("ngpu", "gpu"), [(0, True), (2, False)])
def test_a_job_gets_no_gpu_unless_it_wants_one_and_the_run_has_one(submitted, ngpu, gpu):
    options, run_job = submitted(Resources(ngpu=ngpu), gpu)
    assert "--gpu" not in options
    assert run_job() == 0 and DEVICES == ["cpu"]


def test_an_array_holds_no_more_gpus_than_training_does(submitted, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    options, run_job = submitted(Resources(ngpu=2, nodes=3), True)
    assert "--gpu 1" in options and "--max-jobs-run 6" in options
    assert run_job() == 0 and DEVICES == ["cuda"]


def test_a_job_that_did_not_get_its_gpu_fails_with_a_remedy(submitted, monkeypatch, caplog):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    _, run_job = submitted(Resources(ngpu=1), True)
    assert run_job() == 1 and not DEVICES
    assert "finds no GPU in this job" in caplog.text and "--ngpu 0" in caplog.text


@pytest.mark.parametrize(
    ("cmd", "gpu", "queue"),
    [("cpus.pl", True, "gpus.pl"), ("cpus.pl", False, "cpus.pl"), ("own.pl", True, "own.pl")],
)
def test_only_jobs_for_a_gpu_go_to_the_queue_of_training(tmp_path, monkeypatch, cmd, gpu, queue):
    queues = []
    monkeypatch.setenv("cpu_cmd", "cpus.pl")
    monkeypatch.setenv("train_cmd", "gpus.pl")
    monkeypatch.setattr(stage_module, "submit", lambda cmd, *_, **__: queues.append(cmd))
    experiment = Experiment(tmp_path, make_config({}, "test"))
    InferStage(experiment, Resources(cmd, ngpu=1)).submit(note_device, gpu=gpu)
    assert queues == [queue]


def test_under_a_sites_wrapper_a_job_takes_the_gpu_that_it_was_granted(submitted, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    with patch.dict(os.environ, SGE_HGR_gpu="gpu3"):
        os.environ.pop("CUDA_VISIBLE_DEVICES", None)
        assert submitted(Resources(ngpu=1), True)[1]() == 0
        assert os.environ["CUDA_VISIBLE_DEVICES"] == "3"
