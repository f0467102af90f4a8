"""`run.sh --sweep`. The recipe's stages are shell scripts, so that no point loads torch."""

import signal
from pathlib import Path

import pytest

from pyspeech.errors import UserError
from pyspeech.stages.sweep import folder_name, grid
from recipes import eventually
from shell_recipe import begin_in, calls, shell_recipe

RATES = "train.learning_rate=[0.003,1e-2]"


def test_a_grid_has_every_combination_whatever_the_order_of_its_options():
    points = grid([RATES, "seed=[1, 2]"])
    assert points == grid(["seed=[1, 2]", RATES])
    assert list(map(folder_name, points)) == [
        "seed=1+train.learning_rate=0.003",
        "seed=1+train.learning_rate=0.01",
        "seed=2+train.learning_rate=0.003",
        "seed=2+train.learning_rate=0.01",
    ]


def test_any_values_get_distinct_and_plain_folder_names():
    values = ["../a b", "../a;b", [1, 2], {"name": "$(x)"}, "é", "è", "x" * 300, "x" * 301]
    names = [folder_name({"a.b": value}) for value in values]
    assert len(set(names)) == len(values)
    assert all(len(name) < 130 and name.startswith("a.b=") for name in names)
    assert not set("".join(names)) & set("/ ;,:$(){}[]'\"")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["seed=1"], "expected a setting and a list"),
        (["seed=[]"], "expected a setting and a list"),
        (["seed=[1,"], "expected a setting and a list"),
        (["=[1]"], "expected a setting and a list"),
        (["seed=[1]", "seed=[2]"], "given twice"),
        (["data.dev_share=[0.1,0.2]"], "share stage 0"),
        ([f"a{n}=[1,2,3,4]" for n in range(30)], "the limit is 256"),
    ],
)
def test_a_faulty_grid_is_refused(options, message):
    with pytest.raises(UserError, match=message):
        grid(options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--sweep=train.learning_rat=[1]"], "did you mean learning_rate"),
        (["--sweep=train.learning_rate=[1,-1]"], "point train.learning_rate=-1"),
        (["--sweep=train.learning_rate=[1,1.0]"], "have the same settings"),
        (["--sweep=features.num_mel_bins=[20,30]"], "local/1_own.sh writes to one place"),
        (["--sweep=seed=[1]", "--folds=2"], "cannot be combined"),
        (["--sweep=seed=[1]", "--parallel=0"], "at least 1"),
        (["--parallel=2"], "--parallel is for"),
        (["--folds=0"], "from 2 to 100"),
        (["--decode=data/test"], "needs a trained experiment"),
    ],
)
def test_a_mistake_is_refused_before_anything_is_made(tmp_path, options, message):
    recipe = shell_recipe(tmp_path)
    (recipe.folder / "local/1_own.sh").write_text("true\n")
    with pytest.raises(UserError, match=message):
        begin_in(recipe.folder, *options)
    assert not (recipe.folder / "exp").exists()


def test_points_share_stage_0_run_side_by_side_and_the_best_is_chosen_on_dev(tmp_path):
    recipe = shell_recipe(tmp_path)
    # Each waits for the other. The lower rate is the better on dev, and the worse on test.
    (recipe.folder / "local/3_own.sh").write_text(
        'touch "$PYSPEECH_EXP/began"\n'
        "for _ in {1..3000}; do\n"
        '  [[ $(ls "$PYSPEECH_EXP"/../*/began | wc -l) == 2 ]] && exit; sleep 0.1\n'
        "done; exit 1\n"
    )
    (recipe.folder / "local/5_own.sh").write_text(
        'dev=9 test=1; cd "$PYSPEECH_EXP"; ! grep -q "rate: 0.003" config.yaml || dev=2 test=8\n'
        """printf '{"dev": {"wer": %d}, "test": {"wer": %d}}' $dev $test >results.json\n"""
    )
    output = recipe.run("--sweep", RATES, "--parallel", 2, "--set", "seed=7", "--note", "a $b")

    sweep = recipe.folder / "exp/hybrid/sweep"
    assert calls(recipe, 0) == ["exp/hybrid/sweep/shared"]
    assert "Best on dev: exp/hybrid/sweep/train.learning_rate=0.003\n" in output
    assert (sweep / "best").readlink() == Path("train.learning_rate=0.003")
    assert "seed: 7" in (sweep / "train.learning_rate=0.01/config.yaml").read_text()
    assert "[train.learning_rate=0.01] note: a $b\n" in output
    assert not (sweep.parent / "config.yaml").exists()


@pytest.mark.slow
def test_an_interrupt_reaches_each_point_and_a_failure_spares_the_others(tmp_path):
    recipe = shell_recipe(tmp_path)
    sweep, train = recipe.folder / "exp/hybrid/sweep", recipe.folder / "local/3_own.sh"
    train.write_text(
        """trap 'touch "$PYSPEECH_EXP/saved"; exit 1' TERM\n"""
        'touch "$PYSPEECH_EXP/began"; sleep 600 & wait\n'
    )
    options = "--sweep", "seed=[1,2,3]", "--parallel", 2, "--stage", 3, "--stop-stage", 3
    with recipe.started(*options) as shell:
        eventually(lambda: len(list(sweep.glob("*/began"))) == 2)
        shell.send_signal(signal.SIGTERM)
        assert shell.wait(120) == 130
    assert sorted(path.parent.name for path in sweep.glob("*/saved")) == ["seed=1", "seed=2"]
    assert not (sweep / "seed=3/began").exists()

    train.write_text('[[ $PYSPEECH_EXP != *=1 ]] && touch "$PYSPEECH_EXP/done"\n')
    assert "1 of 3 points failed; see exp/hybrid/sweep/log/seed=1.log" in recipe.refuse(*options)
    assert len(list(sweep.glob("*/done"))) == 2


def test_without_locks_points_take_turns_at_the_stages_that_they_may_share(tmp_path, monkeypatch):
    recipe, waves = shell_recipe(tmp_path), []

    def note(runs, at_once=1):
        waves.append([" ".join(w for w in run.command if "stage=" in w) for run in runs])
        return []

    monkeypatch.setattr("pyspeech.storage.locks.work_in", lambda _: False)
    monkeypatch.setattr("pyspeech.stages.sweep.run_alone", lambda run: note([run]))
    monkeypatch.setattr("pyspeech.stages.sweep.run_side_by_side", note)
    (recipe.folder / "exp/hybrid").mkdir(parents=True)
    with (recipe.folder / "exp/hybrid/lock").open("a") as lock:
        options = "--sweep=features.num_mel_bins=[23,20]", "--sweep=seed=[1,2]", "--parallel=4"
        begin_in(recipe.folder, *options, "--script=run.sh", f"--lock={lock.fileno()}")
    early, late = ["--stage=1 --stop-stage=2"], ["--stage=3 --stop-stage=5"]
    assert waves == [["--stage=0 --stop-stage=2"], early, early, 4 * late]
