"""Starting a part of this package in a new Python process."""

import sys
from pathlib import Path


def python_command(module: str) -> list[str]:
    """Give the command that exits with `module.main(*arguments)`, for arguments added to it.

    It finds this copy of pyspeech, installed or not, whatever the folder and the environment.
    """
    root = str(Path(__file__).absolute().parents[2])
    program = (
        f"import sys; sys.path.append(sys.argv[1]); from {module} import main; "
        "sys.exit(main(*sys.argv[2:]))"
    )
    return [sys.executable, "-I", "-S", "-c", program, root]
