"""The numbered scripts: which one runs a stage, and how to import it."""

import importlib.util
import os
import runpy
import sys
from pathlib import Path
from types import ModuleType

import pyspeech
from pyspeech.storage import stamps

NAMES = ("data", "features", "targets", "train", "infer", "score")
CALLER = "__pyspeech_caller__"
"""The global in which a shipped script finds the script that `run_shipped` was called from."""


def bundled_root() -> Path:
    """The folder with egs/ and utils/: inside an installed package, or above a checkout's."""
    package = Path(pyspeech.__file__).parent
    return package / "bundled" if (package / "bundled").is_dir() else package.parent


def shipped_script(number: int) -> Path:
    return bundled_root() / "egs" / "stages" / f"{number}_{NAMES[number]}.py"


def local_script(number: int) -> Path | None:
    """The script in the recipe's local/ that takes a stage's place, as utils/stages.sh finds it."""
    found = (sorted(Path("local").glob(f"{number}_*.{suffix}")) for suffix in ("py", "sh"))
    return next((paths[0] for paths in found if paths), None)


def script_fingerprint(number: int) -> dict[str, str] | None:
    """The recipe's own script for a stage. None for the shipped one, which upgrades change."""
    script = local_script(number) or Path("stages", shipped_script(number).name)
    return {str(script): stamps.digest_files([script])} if script.is_file() else None


def module_name(script: Path) -> str:
    return f"stage_{script.stem}"


def import_script(path: Path) -> ModuleType:
    """Import a script under a name other than `__main__`, so that its guarded part does not run."""
    name = module_name(path)
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec and spec.loader
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def run_shipped(number: int) -> None:
    """Run the shipped script in place of the calling one, which each job will run again."""
    caller = {CALLER: os.path.abspath(sys.argv[0])}
    runpy.run_path(str(shipped_script(number)), caller, run_name="__main__")
