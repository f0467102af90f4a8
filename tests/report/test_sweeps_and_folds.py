"""`pyspeech results` and `status` on sweeps and folds, from files that are written by hand."""

import json
import re
from pathlib import Path

import pytest
import yaml

from pyspeech import cli
from pyspeech.report.comparison import best_on_dev, compare
from pyspeech.report.pooling import pool_folds
from pyspeech.scoring.significance import Tallies
from recipes import results

SCHEDULE = {"metric": "loss", "direction": "min", "max_iterations": 3}


@pytest.fixture(autouse=True)
def in_a_recipe(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def experiment(path, metric="wer", dev=1.0, test=1.0, **settings):
    (folder := Path(path)).mkdir(parents=True)
    (folder / "config.yaml").write_text(yaml.safe_dump({"schedule": SCHEDULE, **settings}))
    (folder / "results.json").write_text(json.dumps({"dev": {metric: dev}, "test": {metric: test}}))
    return folder


def printed(capsys, *words):
    assert cli.main(words) == 0
    return capsys.readouterr().out


def test_a_sweep_has_a_table_of_its_own_with_the_settings_that_differ(capsys):
    experiment("exp/a", dev=0.5, seed=0, train={"rate": 1})
    experiment("exp/a/sweep/train.rate=10", dev=3, test=9, seed=5, train={"rate": 10})
    experiment("exp/a/sweep/train.rate=2", dev=4, test=1, seed=5, train={"rate": 2})
    experiment("exp/a/sweep/train.rate=2.old-1", dev=0)
    Path("exp/a/sweep/train.rate=30").mkdir()
    own, sweep = printed(capsys, "results").split("\n\n")
    assert "sweep" not in own
    assert [line.split()[-3:] for line in sweep.splitlines()[:4]] == [
        ["dev", "test", "train.rate"],
        ["4.00", "1.00", "2"],
        ["3.00", "9.00", "10"],
        ["scored", "not", "scored"],
    ]
    assert "Best on dev: exp/a/sweep/train.rate=10\nexp/a/sweep/train.rate=2 against" in sweep
    assert printed(capsys, "results", "exp/a/sweep") == sweep
    assert (
        len(re.findall(r"^exp/a/sweep.*: finished", printed(capsys, "status"), re.MULTILINE)) == 2
    )


@pytest.mark.parametrize(
    ("metric", "schedule", "best"),
    [
        ("wer", SCHEDULE, "low"),
        ("f_measure", SCHEDULE, "high"),
        ("bleu", {"metric": "bleu", "direction": "max"}, "high"),
    ],
)
def test_the_best_follows_the_direction_of_the_metric(metric, schedule, best):
    values = {"diverged": float("nan"), "low": 1, "high": 2}
    folders = [experiment(name, metric, dev, schedule=schedule) for name, dev in values.items()]
    assert best_on_dev(folders) == Path(best)


def test_none_is_best_among_experiments_with_different_references():
    folders = [experiment("a"), experiment("b")]
    for folder in folders:
        (folder / "dev").mkdir()
        Tallies("wer", "utterances", {"u": (0, 1)}, folder.name).write(folder / "dev/tallies.json")
    assert "None is best on dev" in compare(folders)


def test_many_settings_that_differ_are_listed_only_on_request():
    folders = [experiment(name, model=dict.fromkeys("vwxyz", name)) for name in "ab"]
    assert "model.v, model.w, model.x and 2 more; --settings" in compare(folders)
    assert re.search("^model.z +a +b$", compare(folders, all_settings=True), re.MULTILINE)


def test_the_pooled_result_counts_all_errors_over_all_words(capsys):
    # 1 error in 10 words, and 15 in 30.
    for number, (errors, words) in enumerate([(1, 10), (15, 30)], 1):
        fold = experiment(f"exp/a/folds-2/fold-{number}", test=100 * errors / words)
        (fold / "test").mkdir()
        (fold / "test/hyp.txt").write_text(f"u{number} word\n")
        Tallies("wer", "utterances", {f"u{number}": (100 * errors, words)}).write(
            fold / "test/tallies.json"
        )
    folder = Path("exp/a/folds-2")
    pool_folds(folder, sorted(folder.iterdir()))
    pooled = results(folder)["pooled"]
    assert (pooled["wer"], pooled["wer_mean"]) == (40, 30)
    assert pooled["wer_deviation"] == pytest.approx(800**0.5)
    assert (folder / "pooled/hyp.txt").read_text() == "u1 word\nu2 word\n"
    output = printed(capsys, "results")
    assert re.search(r"^exp/a/folds-2 +40.00 \(", output, re.MULTILINE)
    assert "mean 30.00, standard deviation 28.28, from 10.00 to 50.00" in output
