"""A recipe whose stages are small shell scripts, and `begin` within the test's own process."""

import re
import sys
from contextlib import chdir
from unittest.mock import patch

from pyspeech.stages import begin
from recipes import Recipe

_NOTE_THE_CALL = 'echo "$PYSPEECH_EXP" >>"$PYSPEECH_ROOT/calls.{}"\n'


def shell_recipe(parent):
    """It has only stages 0, 3 and 5, and an option of its own, --note, which it prints."""
    recipe = Recipe.copy("custom", parent / "ma recette é")
    (recipe.folder / "conf/hybrid.yaml").write_text("task: asr\n")
    (recipe.folder / "local/0_data.py").unlink()
    for number in (0, 3, 5):
        (recipe.folder / f"local/{number}_own.sh").write_text(_NOTE_THE_CALL.format(number))
    script = recipe.folder / "run.sh"
    text = re.sub(r"run_stage [124] .*\n", "", script.read_text())
    script.write_text(text.replace("stage=0 ", "note='' stage=0 ") + 'echo "note: $note"\n')
    return recipe


def calls(recipe, number):
    """The experiments for which a stage ran."""
    return (recipe.folder / f"calls.{number}").read_text().splitlines()


def begin_in(folder, *options):
    """What `run.sh` calls first. Without --lock, it only checks."""
    usual = "--conf=conf/hybrid.yaml --exp=exp/hybrid --stage=0 --stop-stage=5 --train-cmd=run.py"
    with (
        chdir(folder),
        patch.object(sys, "argv", ["", *usual.split(), f"--caller={folder}", *options]),
    ):
        begin.main()
