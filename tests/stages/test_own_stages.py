"""Stage scripts that a user has edited or replaced, with the manual's own examples."""

import os
import re
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import psutil
import pytest
import soundfile

import toy
from pyspeech.kaldi.archive import ArchiveWriter, read_archive
from pyspeech.kaldi.tables import read_table, write_table
from pyspeech.stages.scripts import needs_its_guard
from recipes import Recipe, eventually, history, is_alive, results
from tones import CTC, write_recipe_data

MANUAL = (Path(__file__).parents[2] / "docs/stages.md").read_text(encoding="utf-8")
HYBRID = """
model: {layers: 1, width: 16, activation: relu}
train: {optimizer: adam, learning_rate: 0.02, batch_size: 16}
schedule: {max_iterations: 4, min_iterations: 9}
realign_before: [2]
"""


def example(heading):
    return re.search(rf"# {heading}\n.*?```\w+\n(.*?)```", MANUAL, re.DOTALL)[1]


def edit(script, old, new):
    assert script.read_text().count(old) == 1
    script.write_text(script.read_text().replace(old, new))


@pytest.fixture
def recipe(tmp_path):
    recipe = Recipe.copy("custom", tmp_path / "recipe")
    (recipe.folder / "local/0_data.py").unlink()
    (recipe.folder / "local/0_data.sh").write_text("true\n")
    return recipe


@pytest.fixture
def aligned(recipe):
    """A recipe whose own stages 1 and 2 copy features and pdf ids from elsewhere."""
    (recipe.folder / "conf/hybrid.yaml").write_text(HYBRID)
    for name in ("train", "dev", "test"):
        toy.write_set(recipe.folder / "made" / name, [40, 50, 60])
        (recipe.folder / "data" / name).mkdir(parents=True)
        shutil.copy(recipe.folder / "made" / name / "utt2spk", recipe.folder / "data" / name)
    (recipe.folder / "local/1_copy.py").write_text(
        "import shutil\n"
        "for name in ('train', 'dev', 'test'):\n"
        "    shutil.copy(f'made/{name}/feats.scp', f'data/{name}')\n"
    )
    labels = recipe.folder / "made/train/ali.scp"
    with ArchiveWriter(recipe.folder / "made/pdf.ark") as writer:
        for key, pdfs in read_archive(f"scp:{labels}"):
            writer.write(key, pdfs)
    (recipe.folder / "local/2_align.sh").write_text(
        "mkdir -p data/ali && gzip <made/pdf.ark >data/ali/pdf.1.gz\n"
    )
    return recipe


def test_an_edited_training_script_has_its_hook_its_rule_and_its_lines_run_once(aligned):
    script = Path(shutil.copy(aligned.folder / "stages/3_train.py", aligned.folder / "local"))
    last = "            trainer.roll_back(schedule.after_rejection(state, cv))\n"
    edit(script, last, last + textwrap.indent(example("A hook after each iteration"), " " * 8))
    rule = example("An acceptance rule of your own").splitlines()[0].replace("+ 1", "+ 15")
    edit(script, "if schedule.accepts(state, cv):", rule)
    note = "    print('{}', file=open('lines', 'a'))\n"
    edit(script, "    with TrainStage.open()", note.format("before") + "    with TrainStage.open()")
    script.write_text(script.read_text() + note.format("after"))

    output = aligned.run("--stop-stage", 3, "--nproc", 2)
    assert "what local/2_align.sh left" in output and "they are not realigned" in output
    assert (aligned.folder / "lines").read_text() == "before\nafter\n"
    lines = history(aligned.folder / "exp/hybrid")
    best, refused_gains = lines[0]["cv"], 0
    for line in lines[1:]:
        assert line["accepted"] == (line["cv"] > best + 15)
        refused_gains += best < line["cv"] <= best + 15
        best = line["cv"] if line["accepted"] else best
    assert refused_gains and best > lines[0]["cv"]

    hooked = np.loadtxt(aligned.folder / "exp/hybrid/norms.txt")
    assert hooked[:, :2].tolist() == [[line["iteration"], line["cv"]] for line in lines[1:]]
    for line, (before, after) in zip(lines[2:], np.c_[hooked[:-1, 2], hooked[1:, 2]], strict=True):
        assert (before == after) == (not line["accepted"])  # A rejected model is rolled back.

    script.write_text(script.read_text() + "# a comment\n")
    output = aligned.run("--stop-stage", 3)
    assert "local/2_align.sh finished earlier" in output and "stage 3 changed since" in output


@pytest.mark.slow
def test_the_manuals_launch_by_torchrun_trains_on_own_features_and_alignments(aligned):
    aligned.run("--stop-stage", 2)
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", "1"]
    meeting = ["--rdzv-backend", "c10d", "--rdzv-endpoint", "127.0.0.1:0"]
    worker = ["stages/3_train.py", "--exp", "exp/hybrid", "--work", "worker"]
    subprocess.run([*torchrun, *meeting, *worker], cwd=aligned.folder, check=True)
    assert len(history(aligned.folder / "exp/hybrid")) == 5
    assert "(train): finished earlier" in aligned.run("--stage", 3, "--stop-stage", 3)


@pytest.mark.slow
def test_kaldis_mfccs_as_stage_1_train_a_recogniser_and_changes_are_noticed(recipe, kaldi_bin):
    folder, kaldi = recipe.folder, {"PATH": f"{os.environ['PATH']}:{kaldi_bin}"}
    write_recipe_data(folder, train=8, dev=1, test=1)
    for table in folder.glob("data/*/wav.scp"):
        wav = {key: f"{key}.wav" for key in read_table(table)}
        for key, flac in read_table(table).items():
            soundfile.write(folder / wav[key], *soundfile.read(flac))
        write_table(table, wav)
    (folder / "conf/hybrid.yaml").write_text(CTC)
    (folder / "conf/mfcc.conf").write_text("--sample-frequency=8000\n")
    (folder / "local/1_mfcc.sh").write_text(example("Kaldi's MFCCs as stage 1"))
    assert "frames of 13" in recipe.run(**kaldi)
    assert results(folder / "exp/hybrid")["test"]["wer"] < 20
    assert "local/1_mfcc.sh finished earlier" in recipe.run("--stop-stage", 1)

    (folder / "conf/mfcc.conf").write_text("--sample-frequency=8000\n--num-ceps=10\n")
    assert "has changed since it ran; run with --stage 1" in recipe.refuse("--stage", 3)
    recipe.run("--stop-stage", 1, **kaldi)
    assert "the train set and the dev set changed" in recipe.refuse("--stage", 2)


def test_own_hypotheses_are_scored_and_a_failing_script_fails_the_run(recipe):
    write_recipe_data(recipe.folder, train=1, dev=1, test=1)
    (recipe.folder / "conf/hybrid.yaml").write_text(CTC)
    script = recipe.folder / "local/4_oracle.sh"
    script.write_text(
        "for set in dev test; do\n"
        '  mkdir -p "$PYSPEECH_EXP/$set"\n'
        """  sed '1s/$/ extra/' "data/$set/text" >"$PYSPEECH_EXP/$set/hyp.txt"\n"""
        "done\n"
    )
    assert "[ 1 / 12, 1 ins, 0 del, 0 sub ]" in recipe.run("--stage", 4)
    script.write_text("exit 1\n")
    assert "run with --stage 4" in recipe.refuse("--stage", 5)
    assert recipe.refuse("--stage", 4) == "error: local/4_oracle.sh failed\n"
    assert "did not finish when it last ran" in recipe.refuse("--stage", 5)


def test_an_edited_feature_script_makes_the_features_again(recipe):
    write_recipe_data(recipe.folder, train=1, dev=1, test=1)
    (recipe.folder / "conf/hybrid.yaml").write_text(CTC)
    assert "frames of 12" in recipe.run("--stop-stage", 1)
    # A feats.scp is taken only from a plain script, so a later stage never passes over an edit.
    (recipe.folder / "data/train/feats.scp").write_text(
        next(recipe.folder.glob("data/fbank-*/train/feats.scp")).read_text()
    )
    edit(
        Path(shutil.copy(recipe.folder / "stages/1_features.py", recipe.folder / "local")),
        "        part.accumulate_statistics()",
        "        from pyspeech.api.data import ArchiveWriter, read_archive\n"
        "        made = list(read_archive(f'scp:{part.scp}'))\n"
        "        with ArchiveWriter(part.archive, part.scp) as writer:\n"
        "            for key, matrix in made: writer.write(key, matrix[:, :5])\n"
        "        part.accumulate_statistics()",
    )
    assert "run with --stage 1" in recipe.refuse("--stage", 2)
    assert "frames of 5" in recipe.run("--stop-stage", 1)


def test_a_signal_stops_the_programs_of_a_shell_stage(recipe):
    (recipe.folder / "local/0_data.sh").write_text(
        'sleep 600 & echo "$! $PYSPEECH_CORPUS" >sleeper; wait\n'
    )
    sleeper = recipe.folder / "sleeper"
    with recipe.started("--corpus", "recipe", cwd=recipe.folder.parent) as shell:
        pid, corpus = eventually(lambda: sleeper.exists() and sleeper.read_text().split())
        process = psutil.Process(int(pid))
        shell.terminate()
        assert shell.wait(60) == 130
    eventually(lambda: not is_alive(process), 20)
    assert Path(corpus) == recipe.folder


@pytest.mark.parametrize(
    ("line", "needed"),
    [
        ("SOURCE = 'src'", True),
        ("from paths import SOURCE", True),
        ("Corpus.url = 'file:corpus.tar'", True),
        ("name = print('before')", False),
    ],
)
def test_stage_0_runs_its_guard_in_the_job_only_if_its_classes_need_that(tmp_path, line, needed):
    script = tmp_path / "0_data.py"
    script.write_text(
        "class Corpus:\n    def prepare(self):\n        return [name for name in SOURCE]\n"
        f"if __name__ == '__main__':\n    {line}\n    Corpus.main()\n"
    )
    assert needs_its_guard(script) == needed
