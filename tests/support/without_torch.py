"""Running code in a process of its own, as on a machine that lacks some packages."""

import subprocess
import sys

# It notes each attempt too, in case the code should catch the error.
_PRELUDE = """
import atexit, sys

class Absent:
    def find_spec(self, name, path=None, target=None):
        if name in {absent!r}:
            atexit.register(print, "tried to import", name, file=sys.stderr)
            raise ModuleNotFoundError(name)

sys.meta_path.insert(0, Absent())
"""


def run(code, *arguments, absent=("torch", "onnx"), **options):
    """What the code prints. It must succeed, and not even try to import what is absent."""
    command = [sys.executable, "-c", _PRELUDE.format(absent=absent) + code, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", **options)
    assert done.returncode == 0 and "tried to import" not in done.stderr, done.stderr
    return done.stdout
