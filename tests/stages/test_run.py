"""run.sh's contract, on a tiny demo in a folder with an awkward name."""

import re
import shutil
import subprocess

import numpy as np
import pytest
import soundfile
import yaml

from pyspeech import cli
from pyspeech.kaldi.tables import read_table, read_transcripts
from pyspeech.scoring import wer
from recipes import Recipe, history, results


def copy_of_the_experiment(demo, name):
    shutil.copytree(demo.folder / "exp/hybrid", demo.folder / "exp" / name)
    return demo.folder / "exp" / name


def test_the_demo_runs_every_stage_and_recognises_other_voices(demo):
    experiment = demo.folder / "exp/hybrid"
    assert re.findall(r"^Stage (\d)", demo.first_output, re.MULTILINE) == list("012345")
    assert "synthetic" in demo.first_output
    assert len(re.findall(r"^iteration +\d \|", demo.first_output, re.MULTILINE)) == 4
    metrics = results(experiment)
    assert f"%WER {metrics['test']['wer']:.2f} [" in demo.first_output
    assert metrics["test"]["wer"] < 40 > metrics["dev"]["cer"]

    train, test = (
        read_table(demo.folder / "data" / name / "utt2spk") for name in ("train", "test")
    )
    assert set(train.values()).isdisjoint(test.values())
    assert read_transcripts(experiment / "test/hyp.txt").keys() == test.keys()
    lines = history(experiment)
    assert [line["iteration"] for line in lines] == [0, 1, 2, 3]
    assert {"learning_rate", "batch_size", "data_fraction", "cv", "accepted"} <= lines[1].keys()
    config = yaml.safe_load((experiment / "config.yaml").read_text())
    assert (config["train"]["learning_rate"], config["schedule"]["rule"]) == (0.01, "nerv")
    logs = {path.name.split("_")[0] for path in (experiment / "log").iterdir()}
    assert logs == set("012345")


def test_finished_stages_are_skipped_without_loading_torch(demo):
    copy_of_the_experiment(demo, "again")
    output = demo.run("--exp", "exp/again", PYTHONPROFILEIMPORTTIME="1")
    assert output.count("finished earlier") == 6
    assert "%WER" in output
    assert re.search(r"\| +numpy$", output, re.MULTILINE)
    assert not re.search(r"\| +torch$", output, re.MULTILINE)


def test_the_final_model_transcribes_single_files_elsewhere(demo, tmp_path, capsys):
    final = shutil.copytree(demo.folder / "exp/hybrid/final", tmp_path / "moved")
    audio = read_table(demo.folder / "data/test/wav.scp")
    for name, samples in (("too short", 100), ("empty", 0), ("echo ran |", 100)):
        soundfile.write(tmp_path / name, np.full(samples, 0.1), 8000, format="WAV")
    odd = [str(tmp_path / name) for name in ("too short", "empty", "echo ran |")]
    assert cli.main(["transcribe", str(final), *audio.values(), *odd]) == 0

    lines = capsys.readouterr().out.splitlines()
    assert lines[-3:] == ["too_short", "empty", "echo_ran_|"]
    hypotheses = {key: words for key, *words in map(str.split, lines[:-3])}
    assert list(hypotheses) == list(audio)
    rate = wer.score(read_transcripts(demo.folder / "data/test/text"), hypotheses).wer
    assert rate < results(demo.folder / "exp/hybrid")["test"]["wer"] + 15


def test_transcribe_names_a_missing_file_or_model(demo, capsys):
    assert cli.main(["transcribe", str(demo.folder / "exp/hybrid"), "none.wav"]) == 1
    assert cli.main(["transcribe", str(demo.folder), __file__]) == 1
    assert cli.main(["transcribe", str(demo.folder / "exp/hybrid"), __file__]) == 1
    errors = capsys.readouterr().err.splitlines()
    assert errors[0] == "error: no such file: none.wav"
    assert "is not a trained model" in errors[1]
    assert "not readable as audio" in errors[2]


@pytest.mark.slow
def test_raising_max_iterations_continues_the_run(demo):
    experiment = copy_of_the_experiment(demo, "longer")
    before = history(experiment)
    output = demo.run("--exp", experiment, "--stage", 3, "--set", "schedule.max_iterations=4")
    assert re.findall(r"^iteration +(\d)", output, re.MULTILINE) == ["4"]
    assert history(experiment)[:4] == before
    assert "but 4 are trained" in demo.refuse("--exp", experiment, "--stage", 3)


def test_new_decoding_settings_redo_only_stages_4_and_5(demo):
    experiment = copy_of_the_experiment(demo, "decoded")
    options = ("--exp", experiment, "--set", "decode.word_penalties=[900]")
    assert "run with --stage 4" in demo.refuse(*options, "--stage", 5)
    output = demo.run(*options, "--set", "decode.ngram_order=2")
    assert re.findall(r"^Stage (\d).*finished earlier", output, re.MULTILINE) == list("0123")
    assert results(experiment)["test"]["deletions"] > 0.6 * results(experiment)["test"]["words"]


def test_a_changed_training_setting_is_named_and_retraining_keeps_the_old_run(demo):
    experiment = copy_of_the_experiment(demo, "changed")
    (experiment / "test/mine.scp").write_text(f"key {experiment}/test/mine.ark:4\n")
    before = {path: path.read_bytes() for path in experiment.rglob("*") if path.is_file()}
    options = (
        "--exp",
        "exp/changed",
        "--stage",
        3,
        "--stop-stage",
        3,
        "--set",
        "train.batch_size=9",
    )
    message = demo.refuse(*options)
    assert "train.batch_size: was 4, is now 9" in message
    assert "--exp DIR" in message and "--retrain true" in message
    assert all(path.read_bytes() == content for path, content in before.items())

    demo.run(*options, "--retrain", "true", "--set", "schedule.max_iterations=1")
    assert [line["batch_size"] for line in history(experiment)] == [9, 9]
    old = experiment.with_name("changed.old-1")
    assert (old / "test/mine.scp").read_text() == f"key {old}/test/mine.ark:4\n"
    assert (old / "final/model.pt").read_bytes() == before[experiment / "final/model.pt"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--set", "train.learning_rat=1"], "did you mean learning_rate"),
        (["--set", "seed=$(touch ran)"], "not '$(touch ran)'"),
        (["--conf", "conf/none.yaml"], "this recipe has conf/hybrid.yaml"),
        (["--corpus", "nowhere"], "--corpus nowhere does not exist"),
        (["--stage", "7"], "--stage: invalid choice"),
        (["--nj", "0"], "--nj must be at least 1"),
        (["--nodes", "2"], "cannot run a job on 2 nodes"),
        (["--cmd", "nothing.pl"], "nothing.pl is missing"),
        (["--exp", "local"], "--exp local holds"),
        (["--set", "schedule.name=plateau"], "--set 'schedule={name: plateau}'"),
        (["stray"], "unexpected argument 'stray'"),
    ],
)
def test_a_mistake_is_one_message_and_leaves_nothing(tmp_path, options, message):
    recipe = Recipe.tiny_demo(tmp_path / "demo")
    before = set(recipe.folder.rglob("*"))
    assert message in recipe.refuse(*options)
    assert set(recipe.folder.rglob("*")) == before


def test_a_missing_input_names_the_stage_that_makes_it(demo, tmp_path):
    assert "run with --stage 0" in Recipe.tiny_demo(tmp_path / "demo").refuse("--stage", 3)
    options = ("--exp", "exp/missing", "--stage", 3)
    assert "run with --stage 1" in demo.refuse(*options, "--set", "features.num_mel_bins=23")
    assert "run with --stage 2" in demo.refuse(*options, "--set", "targets.max_states=49")
    assert "run with --stage 3" in demo.refuse("--exp", "exp/missing", "--stage", 4)


def test_a_local_script_replaces_the_shared_one(tmp_path):
    recipe = Recipe.tiny_demo(tmp_path / "demo")
    (recipe.folder / "local/5_mine.py").write_text("print('my own scoring')")
    assert recipe.run("--stage", 5) == "my own scoring\n"


def test_a_logs_first_line_reruns_its_job(demo):
    experiment = demo.folder / "exp/rerun"
    shutil.copytree(demo.folder / "exp/hybrid", experiment)
    (experiment / "results.json").unlink()
    command = (experiment / "log/5_score.log").read_text().splitlines()[0].removeprefix("# ")
    subprocess.run(
        ["bash", "-c", command.replace("exp/hybrid", "exp/rerun")], cwd=demo.folder, check=True
    )
    assert results(experiment) == results(demo.folder / "exp/hybrid")


def test_a_crash_in_training_shows_its_cause(demo):
    (demo.folder / "local/faulty.py").write_text(
        "from pyspeech.nn.encoders.settings import ConvolutionalSettings\n"
        "class Faulty(ConvolutionalSettings):\n"
        "    def build(self, features): raise MemoryError('the real cause')\n"
    )
    options = ("--exp", "exp/crash", "--stage", 3, "--set", "model.name=local.faulty:Faulty")
    with demo.started(*options) as shell:
        output = shell.communicate(timeout=300)[0]
    assert shell.returncode == 1
    assert "MemoryError: the real cause" in output and "exp/crash/log/3_train.log" in output


def test_help_explains_the_stages_and_lists_the_configurations(tmp_path):
    output = Recipe.copy("an4", tmp_path / "an4").run("--help", cwd=tmp_path)
    assert re.findall(r"^  (\d) (\w+)", output, re.MULTILINE)[3] == ("3", "train")
    assert "by default conf/hybrid.yaml" in output
    assert "  conf/dnn.yaml\n      The classic system" in output
