"""`pyspeech results` and `pyspeech status`."""

import re
import shutil

import pytest

from pyspeech import cli
from pyspeech.errors import UserError
from pyspeech.experiment.state import State
from pyspeech.scoring.significance import Tallies
from pyspeech.storage import locks
from recipes import results


@pytest.fixture
def run(recipe, tmp_path, monkeypatch, capsys):
    shutil.copytree(recipe / "exp", tmp_path / "exp")
    monkeypatch.chdir(tmp_path)

    def run(*words, status=0):
        capsys.readouterr()
        assert cli.main(words) == status
        return capsys.readouterr()[status]

    return run


def test_results_stand_side_by_side_and_are_tested_against_the_first(run, tmp_path):
    shutil.copytree(tmp_path / "exp/good", tmp_path / "exp/same")
    Tallies("wer", "utterances", {"other": (0, 1)}).write(tmp_path / "exp/same/dev/tallies.json")
    output = run("results", "exp/good", "exp/bad", "exp/same")
    good, bad = (results(tmp_path / "exp" / name)["test"]["wer"] for name in ("good", "bad"))
    assert re.search(rf"^exp/good +0.00 \(0.00 to 0.00\) +{good:.2f} \(", output, re.MULTILINE)
    assert f"test: +{bad - good:.2f}, significant" in output
    assert output.endswith(
        "exp/same against exp/good:\n"
        "  dev: +0.00, not tested, as the utterances are not the same\n"
        "  test: +0.00, not significant (p = 1.000)\n"
    )
    assert "exp/good against exp/bad" in run("results")


def test_status_tells_finished_running_and_failed_runs_apart(run, tmp_path):
    folder = tmp_path / "exp/good"
    output = run("status")
    assert re.findall("^exp.*", output, re.MULTILINE) == ["exp/bad: finished", "exp/good: finished"]
    assert "3 of at most 3 iterations; the best is 2" in output and "dev: wer 0.00" in output

    (folder / "log/messages").mkdir()
    (folder / "log/messages/1").write_text('{"text": "decoding dev", "done": 3, "total": 8}\n')
    with pytest.raises(UserError), State("stage 4 (infer)").recorded(folder):
        with locks.claiming(folder / "lock"):
            running = run("status", "exp/good")
        killed = run("status", "exp/good")
        raise UserError("the disk is full")
    assert running.startswith("exp/good: running stage 4 (infer)\n  decoding dev: 3 of 8\n")
    assert killed.startswith("exp/good: interrupted in stage 4 (infer)\n")
    failed = run("status", "exp/good")
    assert failed.startswith("exp/good: failed in stage 4 (infer)\n  the disk is full\n")


@pytest.mark.parametrize(
    ("change", "units", "verdict"),
    [
        ({"basis": "other trials"}, 9, "not scored on the same"),
        ({}, 5, "5 speakers are too few"),
        ({}, 6, "pooled +1.00, significant"),
    ],
)
def test_a_significance_test_needs_the_same_references_and_enough_units(
    run, tmp_path, change, units, verdict
):
    for name, errors, fields in (("good", 0, {}), ("bad", 1, change)):
        parts = dict.fromkeys(map(str, range(units)), (errors, 1))
        Tallies("pooled", "speakers", parts, **fields).write(
            tmp_path / f"exp/{name}/dev/tallies.json"
        )
    assert verdict in run("results", "exp/good", "exp/bad")


@pytest.mark.parametrize(
    ("content", "mark"),
    [
        (None, "not scored"),
        ('{"dev": {"wer"', "damaged"),
        ("[]", "damaged"),
        ('{"dev": {"wer": 1, "wer_interval": 3}}', "damaged"),
        ('{"dev": {"wer": 1, "wer_interval": ["low"]}}', "damaged"),
    ],
)
def test_an_experiment_without_results_is_marked_in_the_table(run, tmp_path, content, mark):
    (tmp_path / "exp/other").mkdir()
    if content:
        (tmp_path / "exp/other/results.json").write_text(content)
    output = run("results", "exp/other", "exp/good", "exp/typo", "exp/bad")
    assert re.search(rf"^exp/other +{mark} +{mark}$", output, re.MULTILINE)
    assert re.search("^exp/typo +no such folder", output, re.MULTILINE)
    assert re.search(r"^exp/good +0.00 \(", output, re.MULTILINE)
    assert "exp/bad against exp/good" in output


@pytest.mark.parametrize("content", ["", '{"format": "tallies", "version": 1}'])
def test_damaged_tallies_cost_only_their_own_test(run, tmp_path, content):
    (tmp_path / "exp/bad/dev/tallies.json").write_text(content)
    output = run("results", "exp/good", "exp/bad")
    assert re.search("dev: .*not tested: exp/bad/dev/tallies.json", output)
    assert re.search("test: .*, significant", output)


def test_a_folder_that_is_no_experiment_is_refused(run):
    assert "is not an experiment" in run("status", "exp", status=1)
    assert "has no results" in run("results", "exp", status=1)
