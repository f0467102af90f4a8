"""`pyspeech new`: copy a recipe, with the scripts that it needs, into a folder of its own."""

import argparse
import logging
import shlex
import shutil
import sys
from pathlib import Path

from pyspeech.errors import UserError, suggest
from pyspeech.stages.scripts import bundled_root

log = logging.getLogger(__name__)

_RUN_OUTPUT = shutil.ignore_patterns("data", "exp", "downloads", "__pycache__")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("recipe", help=f"one of {', '.join(_recipes())}")
    parser.add_argument("folder", type=Path, help="a new or empty folder")


def _recipes() -> list[str]:
    return sorted(script.parent.name for script in bundled_root().glob("egs/*/run.sh"))


def run(arguments: argparse.Namespace) -> None:
    recipe, folder, root = arguments.recipe, arguments.folder, bundled_root()
    if recipe not in _recipes():
        raise UserError(f"there is no recipe {recipe}; {suggest(recipe, _recipes())}")
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise UserError(f"{folder} is in use; give a new or empty folder")
    shutil.copytree(root / "egs" / recipe, folder, ignore=_RUN_OUTPUT, dirs_exist_ok=True)
    shutil.copytree(root / "egs" / "stages", folder / "stages", ignore=_RUN_OUTPUT)
    shutil.copytree(root / "utils", folder / "utils", ignore=_RUN_OUTPUT)
    for script in (folder / "run.sh", *folder.glob("utils/*.py")):
        script.chmod(script.stat().st_mode | 0o111)
    with (folder / "path.sh").open("a", encoding="utf-8") as paths:
        python = shlex.quote(sys.executable)
        paths.write("\n# The Python whose pyspeech made this copy.\n")
        paths.write(f"[[ -n ${{PYSPEECH_PYTHON-}} ]] || export PYSPEECH_PYTHON={python}\n")
    log.info("Copied %s. Next: %s --help", recipe, shlex.quote(f"{folder}/run.sh"))
