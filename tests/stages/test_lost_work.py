"""Rerunning a recipe loses nothing of a person's, and damage always leaves a way forward."""

import json
import os
import shutil

import pytest

from pyspeech.kaldi.tables import read_table, write_table
from pyspeech.stages.damage import damaged_files
from pyspeech.stages.targets import back_up_old_graphs
from pyspeech.storage import backups, manifest
from recipes import Recipe, eventually, history, results
from tones import write_tones

TINY = """
task: asr
features: {num_mel_bins: 20, sample_rate: null}
model: {layers: 1, width: 8}
schedule: {max_iterations: 1}
"""


def write(path, text="mine\n"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def cut(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


@pytest.fixture
def corpus(tmp_path):
    write_tones(tmp_path / "corpus", "train", 8)
    write_tones(tmp_path / "corpus", "test", 1)
    return tmp_path / "corpus"


@pytest.fixture
def recipe(tmp_path):
    recipe = Recipe.copy("custom", tmp_path / "recipe")
    write(recipe.folder / "conf/hybrid.yaml", TINY)
    return recipe


def test_stage_0_keeps_what_it_did_not_write_and_takes_a_set_of_ones_own(recipe, corpus):
    data = recipe.folder / "data"
    write(corpus / "lm.arpa")
    recipe.run("--corpus", corpus, "--stop-stage", 0)
    names = ("local/dict/lexicon.txt", "local/my.arpa", "train/split2/1/text", "train/notes.txt")
    mine = [write(data / name) for name in names]
    shutil.copytree(data / "test", data / "test2")
    more = ("--set", "more_test_sets=[test2]")
    assert "finished earlier" in recipe.run("--stop-stage", 0, *more)

    (corpus / "lm.arpa").unlink()
    output = recipe.run("--stop-stage", 1, *more)
    assert "preparing" in output and "test2: 4 utterances" in output and "warning" not in output
    assert [path.read_text() for path in mine] == ["mine\n"] * 4
    assert not (data / "local/lm.arpa").exists()
    assert not [*data.glob("backup-*"), *data.glob("*.kept")]


def test_after_a_kill_in_stage_0_the_rerun_says_where_a_hand_edit_is(recipe, corpus):
    data = recipe.folder / "data"
    recipe.run("--corpus", corpus, "--stop-stage", 0)
    edited = (data / "train/text").read_text().replace("grave", "aigu")
    write(data / "train/text", edited)
    write(corpus / "README")
    with recipe.started("--stop-stage", 0):
        eventually(lambda: not (data / "train").exists())
    assert "data/train.kept" in recipe.refuse("--stage", 1, "--stop-stage", 1)

    output = recipe.run("--stop-stage", 0)
    [kept] = [path for path in data.glob("backup-*/train/text") if path.read_text() == edited]
    assert f"data/{kept.parts[-3]}" in output


def test_a_run_that_skips_stages_warns_of_a_changed_corpus_and_audio(recipe, corpus):
    write(recipe.folder / "local/5_nothing.py", "")
    later = ("--stage", 5)
    recipe.run("--corpus", corpus, "--stop-stage", 1)
    assert recipe.run(*later) == ""
    write(corpus / "test/text", (corpus / "test/text").read_text().replace("grave", "aigu"))
    output = recipe.run(*later)
    assert "run with --stage 0" in output and "audio" not in output
    shutil.copyfile(corpus / "my audio/test2.flac", corpus / "my audio/test0.flac")
    assert "the audio of data/test has changed since stage 1" in recipe.run(*later)


def test_skipping_bad_audio_states_the_total_and_fails_above_a_share(recipe, corpus):
    wav = read_table(corpus / "test/wav.scp")
    write_table(corpus / "test/wav.scp", {**dict.fromkeys(wav, "false |"), "test1": wav["test1"]})
    options = ("--corpus", corpus, "--stop-stage", 1, "--set", "features.skip_bad=true")
    message = recipe.refuse(*options)
    assert "skipped 3 of 4 utterances (75.0%)" in message and "The limit is 25%" in message
    output = recipe.run(*options, "--set", "features.max_skipped_share=0.8")
    assert "skipped 3 of 4" in output and "/train: " not in output
    listed = (recipe.folder / "exp/hybrid/log/skipped.test.txt").read_text()
    assert listed.split() == ["test0", "test2", "test3"]


@pytest.mark.parametrize("with_manifest", [True, False])
def test_cut_features_and_damaged_stamps_are_made_again(recipe, corpus, with_manifest):
    recipe.run("--corpus", corpus, "--stop-stage", 1)
    [features] = recipe.folder.glob("data/fbank-*")
    archive, mine = features / "train/feats.1.ark", write(features / "train/conf/vad.conf")
    whole = archive.read_bytes()
    cut(archive)
    if not with_manifest:  # As the first release left it.
        (features / "train/pyspeech-manifest.json").unlink()
    assert "run with --stage 1" in recipe.refuse("--stage", 2, "--stop-stage", 2)

    stamp = json.loads((features / "test/stamp.json").read_text())
    del stamp["inputs"]
    write(features / "test/stamp.json", json.dumps(stamp))
    for name in ("stamp.json", "options.json", f"{features.name}/settings.json"):
        write(recipe.folder / "data" / name, "")
    output = recipe.run("--stop-stage", 1)
    assert "/train: " in output and "/test: " in output
    assert archive.read_bytes() == whole
    assert mine.exists()
    assert json.loads((features / "settings.json").read_text())["sample_rate"] == 8000
    assert not list(recipe.folder.glob("data/backup-*"))


def copy_of_the_experiment(demo, name):
    return shutil.copytree(demo.folder / "exp/hybrid", demo.folder / "exp" / name)


@pytest.mark.parametrize("lose", ["empty", "missing"])
def test_a_model_without_its_history_is_not_overwritten(demo, lose):
    experiment = copy_of_the_experiment(demo, f"{lose}-history")
    weights = {path: path.read_bytes() for path in experiment.rglob("*.pt")}
    path = experiment / "history.jsonl"
    path.unlink() if lose == "missing" else path.write_text("")
    for stage in (3, 4):
        message = demo.refuse("--exp", experiment, "--stage", stage)
        assert "history.jsonl is missing or empty" in message and "--retrain true" in message
    assert {path: path.read_bytes() for path in experiment.rglob("*.pt")} == weights


@pytest.mark.slow
def test_a_history_cut_back_by_hand_keeps_the_later_models(demo):
    experiment = copy_of_the_experiment(demo, "cut-back")
    shutil.copyfile(*(experiment / f"checkpoints/iteration-00{n}.pt" for n in (3, 1)))
    mine = write(experiment / "checkpoints/iteration-003-best.pt")
    model = (experiment / "final/model.pt").read_bytes()
    lines = (experiment / "history.jsonl").read_text().splitlines(keepends=True)
    write(experiment / "history.jsonl", "".join(lines[:2]))
    options = ("--stage", 3, "--stop-stage", 3, "--set", "schedule.max_iterations=1")
    assert "backup-1" in demo.run("--exp", experiment, *options)
    assert (experiment / "backup-1/final/model.pt").read_bytes() == model
    assert (experiment / "backup-1/checkpoints/iteration-003.pt").exists()
    assert mine.exists()


def test_a_cut_model_is_made_again_with_no_training(demo):
    experiment = copy_of_the_experiment(demo, "cut-model")
    names = ("final/README", "final/graph/phones.txt", "test/scoring/mine.txt")
    mine = [write(experiment / name) for name in names]
    cut(experiment / "final/model.pt")
    for name in ("timings.json", "state.json", "3_train.json", "5_score.json", "pictures.json"):
        write(experiment / name, "")
    assert "damaged files: model.pt. Stage 3" in demo.refuse("--exp", experiment, "--stage", 4)

    demo.run("--exp", experiment, "--stage", 3)
    original = demo.folder / "exp/hybrid"
    assert (experiment / "final/model.pt").read_bytes() == (
        original / "final/model.pt"
    ).read_bytes()
    assert (history(experiment), results(experiment)) == (history(original), results(original))
    assert all(path.read_text() == "mine\n" for path in mine)


def test_stage_4_asks_for_no_more_jobs_than_there_are_utterances(demo):
    experiment = copy_of_the_experiment(demo, "many-jobs")
    (experiment / "4_infer.json").unlink()
    wrapper = write(experiment / "refusing.sh", '#!/bin/sh\necho "asked for $1"\nexit 1\n')
    wrapper.chmod(0o755)
    options = ("--exp", experiment, "--stage", 4, "--nj", 500, "--cmd", "exp/many-jobs/refusing.sh")
    assert len(read_table(demo.folder / "data/dev/utt2spk")) == 10
    assert "=1:10\n" in demo.refuse(*options)


def test_an_unknown_network_is_not_answered_with_its_own_name(recipe):
    message = recipe.refuse("--set", "model.name=nonesuch")
    assert "nonesuch is unknown" in message and "{name: nonesuch}" not in message


def test_a_table_cut_in_mid_line_is_damaged_and_an_edited_one_is_not(tmp_path):
    for name in ("cut.txt", "edited.txt"):
        write(tmp_path / name, "u1 one two\nu2 three\n")
    manifest.record(tmp_path)
    write(tmp_path / "cut.txt", "u1 one two\nu2 th")
    write(tmp_path / "edited.txt", "u1 one\nu2 three\n")
    assert damaged_files(tmp_path) == ["cut.txt"]


def test_new_targets_in_a_copied_recipe_do_not_take_over_the_old_graph(tmp_path):
    folder = tmp_path / "hybrid"
    old = ["graph-0123abcd/HCLG.fst", "graph-0123abcd/words.txt", "lm-0123abcd.arpa.gz"]
    large = [write(folder / name, "old\n" * 2**19) for name in old]
    manifest.record(folder)
    write(folder / "notes.txt")
    for path in large:
        os.utime(path, (0, 0))
    with backups.remaking(folder, ()):
        write(folder / "graph-89abcdef/HCLG.fst")
    back_up_old_graphs(folder)
    assert manifest.list_content(folder) == ["graph-89abcdef/HCLG.fst", "notes.txt"]
    assert manifest.list_content(tmp_path / "backup-1") == old
