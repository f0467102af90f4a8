"""A release's recipes and runs go on, through the scripts that the release copied."""

import json
import shutil

import pytest

from pyspeech.api.data import read_transcripts
from recipes import Recipe, history, results

# What stages 0 to 3 made. Graphs belong to inference, and stamps may be written again.
MADE = (
    "data/*/text",
    "data/*/wav.scp",
    "data/**/*.ark",
    "data/targets/*/*.pt",
    "data/targets/*/*.txt",
    "exp/*/checkpoints/*.pt",
    "exp/*/final/model.pt",
)


def made_files(recipe):
    """Each file with its content and date. Work that is redone may give the same content."""
    paths = (path for pattern in MADE for path in recipe.folder.glob(pattern))
    return {
        str(path.relative_to(recipe.folder)): (path.stat().st_mtime_ns, path.read_bytes())
        for path in paths
    }


def changes(before, after):
    return {name for name in {*before, *after} if before.get(name) != after.get(name)}


def hypotheses(experiment):
    return read_transcripts(experiment / "test/hyp.txt")


def trained_lengths(experiment):
    timings = json.loads((experiment / "timings.json").read_text())
    return [timing["length"] for timing in timings["iterations"]]


# The hybrid's features and targets are those of the run that is resumed below.
@pytest.mark.parametrize("name", ["graph", "joint", "events", "speaker", "tts"])
def test_an_upgrade_redoes_no_data_features_targets_or_training(frozen, name):
    recipe = Recipe(frozen / "custom")
    before = made_files(recipe)
    recipe.run("--conf", f"frozen/{name}.yaml", "--stop-stage", 3)
    assert not changes(before, made_files(recipe))


def test_a_stopped_run_goes_on_from_its_step_to_where_an_unbroken_one_ended(frozen):
    recipe = Recipe(frozen / "custom")
    resumed, unbroken = recipe.folder / "exp/halfway", recipe.folder / "exp/hybrid"
    before, finished = made_files(recipe), history(resumed)
    recipe.run("--conf", "frozen/hybrid.yaml", "--exp", "exp/halfway", "--stop-stage", 3)

    # The untrained model is deleted, as the run keeps only its last three.
    written = (*(f"checkpoints/iteration-00{n}.pt" for n in (0, 2, 3)), "final/model.pt")
    assert changes(before, made_files(recipe)) == {f"exp/halfway/{name}" for name in written}
    now = history(resumed)
    assert [{key: now[n][key] for key in old} for n, old in enumerate(finished)] == finished
    assert 0 < trained_lengths(resumed)[2] < trained_lengths(unbroken)[2], "it began again"
    for found, expected in zip(now, history(unbroken), strict=True):
        assert (found["steps"], found["accepted"]) == (expected["steps"], expected["accepted"])
        loss = expected["cv_figures"]["loss"]
        assert found["cv_figures"]["loss"] == pytest.approx(loss, abs=2e-3)


def test_a_text_model_gives_the_same_output_without_training_again(frozen):
    recipe = Recipe(frozen / "g2p")
    experiment = recipe.folder / "exp/text"
    before, expected = made_files(recipe), hypotheses(experiment)
    (experiment / "4_infer.json").unlink()
    shutil.rmtree(experiment / "test")
    recipe.run("--conf", "frozen/text.yaml", "--stop-stage", 4)
    assert hypotheses(experiment) == expected
    assert not changes(before, made_files(recipe))


def test_a_copied_recipe_runs_from_the_corpus_to_its_results(frozen):
    recipe = Recipe(frozen / "custom")
    for name in ("data", "exp"):
        shutil.rmtree(recipe.folder / name)
    recipe.run("--conf", "frozen/events.yaml", "--corpus", frozen / "speech")
    assert results(recipe.folder / "exp/events")["test"]["f_measure"] > 80
