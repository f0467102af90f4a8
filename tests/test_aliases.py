"""The former spellings of public names still work."""

import json
from dataclasses import replace

import pytest
import torch

import toy
from pyspeech.api.tasks import Result, Tallies
from pyspeech.api.training import Sum, Task
from pyspeech.configuration import override
from pyspeech.engine.plots import read_plots
from pyspeech.errors import UserError
from pyspeech.experiment.registry import make_config

METHODS = [("costly_figures", "expensive_metrics"), ("pictures", "plots")]
SETTINGS = [("costly_metrics_from", "expensive_metrics_from"), ("pictures_every", "plots_every")]


class Bare(Task):
    build_model = losses = counts = None


@pytest.mark.parametrize("names", METHODS)
@pytest.mark.parametrize("in_parent", [0, 1])
@pytest.mark.parametrize("in_child", [0, 1])
def test_an_override_under_either_name_answers_to_both(names, in_parent, in_child):
    def adding(key, name, *bases):
        def method(self, model, batch):
            return {**getattr(super(kind, self), name)(model, batch), key: 1}

        kind = type(key, bases, {name: method})
        return kind

    parent = adding("parent", names[in_parent], Bare)
    child, mixin = adding("child", names[in_child], parent), adding("mixin", names[in_child])
    for name in names:
        assert getattr(Bare(), name)(None, None) == {}
        assert list(getattr(child(), name)(None, None)) == ["parent", "child"]
        mixed = type("Mixed", (mixin, parent), {})
        assert list(getattr(mixed(), name)(None, None)) == ["parent", "mixin"]


def test_training_uses_methods_and_settings_given_by_their_former_names(toy_corpus, tmp_path):
    task = toy.make_task(toy_corpus)
    task.costly_figures = lambda model, batch: {"wer": Sum(torch.tensor(6.0), 2)}
    task.pictures = lambda model, batch: {"eye": torch.eye(2)}
    schedule = {"name": "constant", "max_iterations": 2}
    settings = {"steps": 1, "costly_metrics_from": 2, "pictures_every": 2}
    records = toy.train(task, tmp_path, None, schedule, **settings).history.records
    assert [record.cv_figures.get("wer") for record in records] == [None, None, 3]
    assert list(read_plots(tmp_path)) == ["eye, at iteration 2"]
    assert task.combine(figures={"wer": 3}) == {"wer": 3}


def test_a_result_takes_and_gives_its_former_fields():
    result = Result(figures={"wer": 1}, text="", exhibits=["a"])
    assert result == Result(metrics={"wer": 1}, text="", report_items=["a"])
    assert (result.figures, result.exhibits) == ({"wer": 1}, ["a"])
    assert replace(result, figures={}, exhibits=[]) == Result({}, "", None, [])


def test_tallies_keep_their_former_field_in_code_and_in_their_file(tmp_path):
    tallies, path = Tallies(figure="wer", unit="utterances", parts={"a": [1, 2]}), tmp_path / "t"
    tallies.write(path)
    assert tallies.metric == tallies.figure == json.loads(path.read_text())["figure"] == "wer"
    assert Tallies.read(path) == tallies


@pytest.mark.parametrize("names", SETTINGS)
def test_either_spelling_of_a_setting_overrides_either(names):
    for in_file in names:
        values = {"train": {in_file: 7}}
        assert make_config(values, "conf") == make_config({"train": {names[1]: 7}}, "conf")
        for in_option in names:
            train = make_config(override(values, f"train.{in_option}=9"), "conf").train
            assert [getattr(train, name) for name in names] == [9, 9]


@pytest.mark.parametrize(("former", "new"), SETTINGS)
def test_both_spellings_in_one_file_are_refused(former, new):
    with pytest.raises(UserError, match=f"^conf: train: {former} is the former name of {new};"):
        make_config({"train": {former: 2, new: 2}}, "conf")
