"""Find and run a site's Kaldi programs."""

import logging
import os
import re
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import IO

from pyspeech.errors import UserError
from pyspeech.kaldi import pipes

log = logging.getLogger(__name__)

_STACK_TRACE = re.compile(rb"^\[ Stack-Trace: \]\n(?:.+\n)*", re.MULTILINE)


def find(name: str) -> Path:
    """Locate a program on PATH, or else under KALDI_ROOT: a source tree or a conda prefix."""
    folders = os.get_exec_path()
    root = os.environ.get("KALDI_ROOT")
    if root:
        for pattern in ("bin", "src/*bin", "tools/openfst/bin"):
            folders += sorted(map(str, Path(root).glob(pattern)))
    for folder in folders:
        if program := shutil.which(os.path.join(folder, name)):
            return Path(program).absolute()
    where = f"nor under KALDI_ROOT={root}" if root else "and KALDI_ROOT is not set"
    raise UserError(
        f"Kaldi's {name} is not on PATH, {where}; set KALDI_ROOT to a built Kaldi, or to the DIR "
        "of `micromamba create -p DIR -c conda-forge kaldi`"
    )


def run(*commands: Sequence[str], stdin: bytes = b"") -> bytes:
    """Run Kaldi programs as a pipeline, without a shell, and return the last one's output.

    Each command is a program's name and its arguments. Their warnings go to the log.
    """
    programs = [find(command[0]) for command in commands]
    with ExitStack() as stack:
        source: IO[bytes] = stack.enter_context(tempfile.TemporaryFile())
        source.write(stdin)
        source.seek(0)
        started = []
        for program, command in zip(programs, commands, strict=True):
            stderr = stack.enter_context(tempfile.TemporaryFile())
            process = subprocess.Popen(
                [program, *command[1:]],
                stdin=source,
                stdout=subprocess.PIPE,
                stderr=stderr,
            )
            stack.enter_context(process)
            stack.callback(process.kill)
            started.append((program.name, process, stderr))
            # Left open here, the pipe would block its writer for ever once its reader had died.
            source.close()
            assert process.stdout
            source = process.stdout
        output = source.read()
        results = []
        for name, process, stderr in started:
            status = process.wait()
            stderr.seek(0)
            results.append((name, status, _STACK_TRACE.sub(b"", stderr.read())))
    if failures := [result for result in results if result[1]]:
        # A program killed by SIGPIPE only lost its reader: that one holds the cause.
        raise pipes.failure(*min(failures, key=lambda result: result[1] == -signal.SIGPIPE))
    for _, _, said in results:
        for warning in re.findall(rb"^WARNING (.*)", said, re.MULTILINE):
            log.warning(warning.decode(errors="replace"))
    return output
