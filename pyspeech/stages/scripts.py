"""The numbered scripts: which one runs a stage, and how to import it."""

import ast
import importlib.util
import os
import re
import runpy
import symtable
import sys
from pathlib import Path
from types import ModuleType

import pyspeech
from pyspeech.storage import stamps

NAMES = ("data", "features", "targets", "train", "infer", "score")
CALLER = "__pyspeech_caller__"
"""The global in which a shipped script finds the script that `run_shipped` was called from."""
_BUILT_ON_A_STAGE = re.compile(
    rb"pyspeech\.api(\.| import .*)(stages|scripts)|DataStage|stages/\d_\w+\.py"
)


def bundled_root() -> Path:
    """The folder with egs/ and utils/: inside an installed package, or above a checkout's."""
    package = Path(pyspeech.__file__).parent
    return package / "bundled" if (package / "bundled").is_dir() else package.parent


def shipped_script(number: int) -> Path:
    return bundled_root() / "egs" / "stages" / f"{number}_{NAMES[number]}.py"


def runs_shell_stages() -> bool:
    """A recipe that release 0.1 copied has a utils/stages.sh that runs only Python scripts."""
    runner = Path("utils/stages.sh")
    return not runner.is_file() or b"own_stage" in runner.read_bytes()


def local_script(number: int) -> Path | None:
    """The script in the recipe's local/ that takes a stage's place, as utils/stages.sh finds it."""
    suffixes = ("py", "sh") if runs_shell_stages() else ("py",)
    found = (sorted(Path("local").glob(f"{number}_*.{suffix}")) for suffix in suffixes)
    return next((paths[0] for paths in found if paths), None)


def plain_script(number: int) -> Path | None:
    """The local script, unless it is built on pyspeech's stage, or calls a script that is."""
    script = local_script(number)
    return None if script and _BUILT_ON_A_STAGE.search(script.read_bytes()) else script


def is_edited(script: Path, number: int) -> bool:
    """Whether a script is a changed copy of the shipped one."""
    text = script.read_bytes()
    return b"pyspeech.api.stages" in text and text != shipped_script(number).read_bytes()


def needs_its_guard(script: Path) -> bool:
    """Whether a script's `__main__` part sets up something that its functions or classes use.

    Release 0.1 ran that part in each job too, so a stage 0 may rely on it.
    """
    source = script.read_bytes()
    guards = (node for node in ast.parse(source).body if isinstance(node, ast.If))
    inside = [
        inner for guard in guards if "__main__" in ast.dump(guard) for inner in ast.walk(guard)
    ]
    bound = set()
    for node in inside:
        match node:
            case ast.ClassDef() | ast.Attribute(ctx=ast.Store()):
                return True
            case ast.Name(id=name, ctx=ast.Store()) | ast.FunctionDef(name=name):
                bound.add(name)
            case ast.alias(name=name, asname=other):
                bound.add(other or name.partition(".")[0])
    scopes = symtable.symtable(
        importlib.util.decode_source(source), str(script), "exec"
    ).get_children()
    for scope in scopes:  # The list grows by each scope's inner ones.
        scopes += scope.get_children()
    return any(
        s.is_global() and s.get_name() in bound for each in scopes for s in each.get_symbols()
    )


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
