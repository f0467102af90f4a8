"""`init_from` knows what the outputs of a release's models and checkpoints stand for."""

import sys
from pathlib import Path

import pytest
import torch

from pyspeech.configuration import read_yaml
from pyspeech.engine.learner import Learner
from pyspeech.engine.transfer import copy_matching, read_weights
from pyspeech.experiment.layout import Experiment
from pyspeech.experiment.registry import find_system, make_config


@pytest.mark.parametrize("name", ["hybrid", "halfway", "joint", "events", "speaker", "tts", "text"])
def test_the_same_outputs_are_copied_whole(frozen, monkeypatch, name):
    recipe = frozen / ("g2p" if name == "text" else "custom")
    monkeypatch.chdir(recipe)
    monkeypatch.syspath_prepend(recipe)
    folder = Path("exp", name)
    try:
        config = make_config(read_yaml(folder / "config.yaml"), "config.yaml")
        task = find_system(config.task)(Experiment(folder, config)).build_task()
    finally:
        for module in ("local", "local.task"):
            sys.modules.pop(module, None)
    for path in (folder / "checkpoints/iteration-001.pt", *folder.glob("final")):
        learner, source = Learner(task, config.train, 99, torch.device("cpu")), read_weights(path)
        copy_matching(source, learner)
        for key, parameter in learner.model.named_parameters():
            assert parameter.equal(source.weights[key]), (path, key)
