"""egs/g2p: a task from outside the package, with no audio."""

import itertools
import logging
import sys
from pathlib import Path

import pytest

from inline import run_inline
from pyspeech.errors import UserError
from recipes import Recipe, history, results

EXAMPLE = Path(__file__).parents[2] / "egs/g2p"
SOUNDS = {"a": "AA", "k": "K", "x": "K S", "é": "EY"}


def test_the_example_is_under_100_lines():
    files = (*EXAMPLE.glob("local/*.py"), *EXAMPLE.glob("conf/*"))
    assert len(files) == 3
    assert sum(len(path.read_text().splitlines()) for path in files) < 100


@pytest.mark.slow
def test_it_learns_on_two_processes_then_goes_on_with_one(tmp_path, monkeypatch, caplog):
    words = ["".join(w) for n in (2, 3, 4) for w in itertools.product(SOUNDS, repeat=n)]
    lines = (f"{word} {' '.join(SOUNDS[letter] for letter in word)}\n" for word in words)
    (tmp_path / "lexicon.txt").write_text("".join(lines), encoding="utf-8")
    recipe = Recipe.copy("g2p", tmp_path / "recipe")
    small = ("train.steps=40", "train.batch_size=200")
    first = (f"--set={setting}" for setting in (*small, "schedule.max_iterations=1"))
    output = recipe.run("--corpus", tmp_path, "--nproc", 2, "--stop-stage", 3, *first)
    assert "on 2 CPU processes" in output

    def go_on():
        for module in ("local", "local.task"):
            sys.modules.pop(module, None)
        conf = (recipe.folder / "conf/g2p.yaml").read_text()
        return run_inline(recipe.folder, "g2p", conf, *small, "schedule.max_iterations=3")

    monkeypatch.syspath_prepend(recipe.folder)
    caplog.set_level(logging.INFO, "pyspeech")
    experiment = go_on()
    assert "resuming exp/g2p after iteration 1" in caplog.text
    losses = [record["cv"] for record in history(experiment)]
    assert len(losses) == 4 and min(losses) < losses[0] / 5
    assert results(experiment)["test"]["per"] < 15
    assert "test per" in (experiment / "report.html").read_text(encoding="utf-8")
    assert not list(recipe.folder.glob("data/fbank*"))

    source = recipe.folder / "local/task.py"
    source.write_text(source.read_text().replace("width=64", "width=8"))
    with pytest.raises(UserError, match="the saved weights do not fit"):
        go_on()
    assert "local.task changed since exp/g2p was trained" in caplog.text
