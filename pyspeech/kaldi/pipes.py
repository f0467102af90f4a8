"""The one place that runs the shell commands which tables and specifiers name.

Unlike Kaldi, a failure anywhere in a pipeline is an error, whatever it had written by then.
"""

import io
import logging
import os
import signal
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO, cast

from pyspeech.errors import UserError

log = logging.getLogger(__name__)

SWITCH = "PYSPEECH_NO_PIPES"
_STDERR_KEPT = 1 << 20
_CUT_OFF = (-signal.SIGPIPE, 128 + signal.SIGPIPE)


def is_command(value: str) -> bool:
    """Tell whether a table's value is a command to read from, `COMMAND |`."""
    return value.endswith("|")


def check_allowed(value: str) -> None:
    """Refuse a table's value that is a forbidden or misplaced command."""
    if value.startswith("|"):
        raise UserError("a command to read from ends with '|', and does not begin with it")
    if is_command(value) and os.environ.get(SWITCH, "").lower() not in ("", "0", "false"):
        raise UserError(
            f"a command, and {SWITCH} forbids commands in tables; name a file instead, "
            f"or unset {SWITCH} if you trust the table"
        )


@contextmanager
def reading(command: str) -> Iterator[io.BufferedReader]:
    """Stream the output of a command. The caller reads it to the end."""
    with _running(command, subprocess.DEVNULL, subprocess.PIPE) as process:
        yield cast(io.BufferedReader, process.stdout)


@contextmanager
def writing(command: str) -> Iterator[BinaryIO]:
    """Stream into the input of a command."""
    with _running(command, subprocess.PIPE, None) as process:
        stream = cast(BinaryIO, process.stdin)
        yield stream
        stream.flush()


def failure(program: str, status: int, stderr: bytes) -> UserError:
    """Describe a program's failure, with the end of its error output."""
    how = f"was killed by signal {-status}" if status < 0 else f"failed with status {status}"
    lines = [line for line in stderr.decode(errors="replace").splitlines() if line.strip()]
    return UserError("\n  ".join([f"{program} {how}", *lines[-10:]]))


@contextmanager
def _running(command: str, stdin: int, stdout: int | None) -> Iterator[subprocess.Popen[bytes]]:
    with tempfile.TemporaryFile() as stderr:
        process = subprocess.Popen(
            ["bash", "-o", "pipefail", "-c", command], stdin=stdin, stdout=stdout, stderr=stderr
        )

        def finish(timeout: float | None = None) -> tuple[int, bytes]:
            for stream in filter(None, (process.stdin, process.stdout)):
                with suppress(BrokenPipeError):
                    stream.close()
            status = process.wait(timeout)
            stderr.seek(max(0, stderr.seek(0, io.SEEK_END) - _STDERR_KEPT))
            return status, stderr.read()

        name = f"the command `{command.strip()}`"
        try:
            try:
                yield process
            except (UserError, BrokenPipeError):
                # Data that stops short is the symptom; the command's own failure is the cause.
                with suppress(subprocess.TimeoutExpired):
                    status, said = finish(timeout=2)
                    if status and status not in _CUT_OFF:
                        raise failure(name, status, said) from None
                raise
            status, said = finish()
            if status:
                raise failure(name, status, said)
            if said.strip():
                log.info(said.decode(errors="replace").rstrip())
        finally:
            process.kill()
            finish()
