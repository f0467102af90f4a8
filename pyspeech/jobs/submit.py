"""Running a command through the user's queue wrapper, be it ours or Kaldi's."""

import logging
import os
import re
import shlex
import shutil
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path

from pyspeech.errors import UserError
from pyspeech.jobs import logs, wrappers
from pyspeech.jobs.interpreter import python_command
from pyspeech.jobs.lifetime import ProcessGroup, catching_interrupts

JOB = "JOB"
"""As a whole argument, or in the file name of a log, this stands for the task's number."""

_POLL_SECONDS = 0.2
_SPECIAL = re.compile(r"[^\w@%+=:,./-]")
_CORES_OPTION = re.compile(r"--num[-_]threads(=.*)?|-pe|-c")

_log = logging.getLogger(__name__)


class JobFailed(UserError):
    """A job failed or could not be submitted. The message shows the end of its log."""


@dataclass(frozen=True)
class _Wrapper:
    name: str
    program: list[str]
    options: list[str]

    @property
    def ours(self) -> bool:
        return self.name in wrappers.NAMES


def check_wrapper(cmd: str, nodes: int = 1) -> None:
    """Refuse a wrapper that is missing, lacks its scheduler, or cannot use that many nodes."""
    wrapper = _find(cmd, nodes)
    if wrapper.ours:
        wrappers.check(wrapper.name, wrapper.options)


def ask_for_cores(cmd: str, least: int, wanted: int) -> list[str]:
    """Give the options that ask for cores, unless the user's queue command has its own."""
    wrapper = _find(cmd, 1)
    if any(map(_CORES_OPTION.fullmatch, wrapper.options)):
        return []
    if wrapper.ours and wanted > least:
        wanted = wrappers.cores_to_be_had(wrapper.name, wrapper.options, wanted)
    cores = max(least, wanted)
    return ["--num-threads", str(cores)] if cores > 1 else []


def submit(
    cmd: str,
    log: Path,
    command: Sequence[str],
    *,
    jobs: int | None = None,
    options: Sequence[str] = (),
    on_poll: Callable[[], None] | None = None,
    requeue: bool = False,
    nodes: int = 1,
) -> None:
    """Run `command`, or an array of `jobs` of it, through the wrapper `cmd`, and wait.

    Each argument but `JOB` reaches the program unchanged. `on_poll` is called about five times
    a second, and once after the end. An interrupt stops the jobs, waits for them to save their
    work, and raises KeyboardInterrupt.
    """
    wrapper = _find(cmd, nodes)
    arguments = [*wrapper.program, *wrapper.options, *options]
    if wrapper.name == "slurm.py":
        arguments += ["--requeue", "true"] if requeue else []
        arguments += ["--nodes", str(nodes)] if nodes > 1 else []

    variable, name, task_logs = None, log.name, [log]
    if jobs is not None:
        # Wrappers replace the variable wherever it occurs, so it must occur nowhere by chance.
        before, after = log.name.rsplit(JOB, 1)
        texts = [str(log.parent), before, after, *(word for word in command if word != JOB)]
        variable = JOB
        while any(variable in text for text in texts):
            variable += "_"
        name = before + variable + after
        task_logs = [log.with_name(f"{before}{task}{after}") for task in range(1, jobs + 1)]
        arguments.append(f"{variable}=1:{jobs}")
    words = [variable if variable and word == JOB else _literal(word) for word in command]

    log.parent.mkdir(parents=True, exist_ok=True)
    for old in task_logs:
        old.unlink(missing_ok=True)
    with nullcontext(log.parent) if wrapper.ours else _plain_name(log.parent) as folder:
        path = str(folder / name)
        path = f"./{path}" if path.startswith("-") else path
        status, said = _run([*arguments, path, *words], on_poll)
        said = said.replace(f" {folder}/", f" {log.parent}/")

    if status and wrapper.ours and said:
        raise JobFailed(said)
    if status:
        failed = (path for path in task_logs if path.exists() and not logs.shows_success(path))
        headline = said or f"{wrapper.name} {logs.explain(status)}"
        raise JobFailed("\n".join([headline, *logs.excerpt(next(failed, log))]))
    if said:
        _log.warning(said)


def _find(cmd: str, nodes: int) -> _Wrapper:
    try:
        first, *options = shlex.split(cmd)
    except ValueError:
        raise UserError(
            f"cannot read the queue command '{cmd}': expected a wrapper and its options, "
            "such as 'run.py' or 'slurm.py --mem 4G'"
        ) from None
    first = os.path.expanduser(first)
    name = os.path.basename(first)
    if nodes > 1 and name != "slurm.py":
        raise UserError(f"{name} cannot run a job on {nodes} nodes: use slurm.py, or one node")
    if name in wrappers.NAMES:
        if first != name and os.path.isfile(first):
            return _Wrapper(name, [sys.executable, first], options)
        if os.path.normpath(first) in (name, f"utils/{name}"):
            return _Wrapper(name, [*python_command(wrappers.__name__), name], options)
    elif program := shutil.which(first) or shutil.which(os.path.join("utils", first)):
        return _Wrapper(name, [program], options)
    raise UserError(
        f"the queue wrapper {first} is missing or not executable, on PATH and in ./utils: "
        f"set cmd.sh or --cmd to one that is, or to one of {', '.join(wrappers.NAMES)}"
    )


def _literal(word: str) -> str:
    """Escape a word so that it passes through a wrapper's quoting and bash unchanged.

    A wrapper leaves a word alone if it has no whitespace, and slurm.pl also expands it in a
    here-document. Hexadecimal escapes inside $'...' are safe from both.
    """
    if word and not _SPECIAL.search(word.replace(" ", "")):
        return word
    escaped = _SPECIAL.sub(lambda m: "".join(f"\\x{byte:02x}" for byte in os.fsencode(m[0])), word)
    return f"$'{escaped}'"


@contextmanager
def _plain_name(folder: Path) -> Iterator[Path]:
    """Name a folder in a way that Kaldi's wrappers, which do not quote it, can use."""
    here = Path.cwd()
    short = folder.relative_to(here) if folder.is_relative_to(here) else folder
    if not _SPECIAL.search(str(short)):
        yield short
        return
    # The link goes in the working folder because a cluster's nodes see that one.
    link = Path(f".log-{os.urandom(4).hex()}")
    link.symlink_to(folder.absolute())
    try:
        yield link
    finally:
        link.unlink()


def _run(command: list[str], on_poll: Callable[[], None] | None) -> tuple[int, str]:
    """Run a wrapper, and return its status and what it printed."""
    with tempfile.TemporaryFile() as output, catching_interrupts() as interrupts:
        group = ProcessGroup(command, output, cleans_up=True)
        try:
            running = True
            while running and not interrupts.urgent:
                time.sleep(_POLL_SECONDS)
                if interrupts:
                    group.terminate()
                running = group.running()
                if on_poll:
                    on_poll()
        finally:
            status = group.close()
        if interrupts:
            raise KeyboardInterrupt
        output.seek(0)
        return status, output.read().decode("utf-8", "replace").strip()
