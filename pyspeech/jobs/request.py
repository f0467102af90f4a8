"""The command line that all wrappers share: `[options] [JOB=1:N] LOG COMMAND...`."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from pyspeech.errors import UserError

MAX_JOBS = 100_000
MAX_COUNT = 1_000_000
"""The most that an option may ask for, of threads, GPUs, nodes or seconds."""
MAX_DIGITS = 18
"""The length of any other number. Schedulers hold none larger than 64 bits."""

_DAY_SECONDS = 86_400
_RANGE = re.compile(r"(\w+)=(\d+)(?::(\d+))?", re.ASCII)
_VALUE_COUNTS = {"-V": 0, "-pe": 2}
_NUMERIC = ("--mem", "--time", "-t", "-pe")
"""Options whose numbers come with units or other text."""


@dataclass(frozen=True)
class Request:
    """What a wrapper was asked to run. A lone job is task 1, and has no `variable`."""

    arguments: Sequence[str]
    options: Mapping[str, str]
    """Double-dash options under the names that config files use, such as `num_threads`."""
    flags: Sequence[str]
    """Single-dash options and their values, which go to the scheduler as they are."""
    variable: str | None
    tasks: range
    log_pattern: str
    command_pattern: str

    def log(self, task: int | str) -> Path:
        return Path(self._for_task(self.log_pattern, task))

    def command(self, task: int) -> str:
        """Give a task's command as a line of bash."""
        return self._for_task(self.command_pattern, task)

    def count(self, name: str, default: int, least: int = 1) -> int:
        """Read an option that holds a whole number."""
        return _count(name, self.options.get(name, str(default)), least)

    @property
    def threads(self) -> int:
        slots = self.flags[self.flags.index("-pe") + 2] if "-pe" in self.flags else ""
        default = slots if slots.isdecimal() else "1"
        return _count("num_threads", self.options.get("num_threads", default), 1)

    def _for_task(self, pattern: str, task: int | str) -> str:
        return pattern.replace(self.variable, str(task)) if self.variable else pattern


def parse(arguments: Sequence[str]) -> Request:
    """Read a wrapper's arguments. Options may stand before or after the range."""
    words = list(arguments)
    options: dict[str, str] = {}
    flags: list[str] = []
    variable, tasks = None, range(1, 2)
    while words:
        if words[0].startswith("-"):
            _take_option(words, options, flags)
        elif variable is None and (match := _RANGE.fullmatch(words[0])):
            variable, tasks = match[1], _tasks(words[0], match[2], match[3] or match[2])
            del words[0]
        else:
            break
    if len(words) < 2:
        raise UserError("expected [options] [JOB=1:N] LOG COMMAND...; see --help")
    log, *command = words
    if re.fullmatch(r"\w+=[^/.]*:[^/.]*", log):
        raise UserError(f"invalid range {log}: expected two numbers, as in JOB=1:4")
    if variable and len(tasks) > 1 and variable not in log:
        raise UserError(f"{len(tasks)} jobs would share the log {log}: put {variable} in its name")
    line = " ".join(map(_quote, command))
    request = Request(tuple(arguments), options, flags, variable, tasks, log, line)
    _ = request.threads, request.count("nodes", 1)  # A bad one is refused before the queue wait.
    return request


def _tasks(word: str, first: str, last: str) -> range:
    _check_digits(word.partition("=")[0], f"{first}:{last}")
    if not 1 <= int(first) <= int(last):
        raise UserError(f"invalid range {word}: expected 1 <= first <= last")
    tasks = range(int(first), int(last) + 1)
    if len(tasks) > MAX_JOBS:
        raise UserError(
            f"{word} asks for {len(tasks):,} jobs, over the limit of {MAX_JOBS:,}; "
            "give each job more of the work"
        )
    return tasks


def parse_options(arguments: Sequence[str]) -> Request:
    """Read options alone, as a `cmd.sh` gives them, into a request that does nothing."""
    words = list(arguments)
    while words:
        if not words[0].startswith("-"):
            raise UserError(f"expected an option, not '{words[0]}'")
        _take_option(words, {}, [])
    return parse([*arguments, os.devnull, "true"])


def _take_option(words: list[str], options: dict[str, str], flags: list[str]) -> None:
    """Move the first option of `words`, with its values, to `options` or `flags`."""
    if words[0].startswith("--") and "=" in words[0]:
        words[:1] = words[0].split("=", 1)
    length = 1 + _VALUE_COUNTS.get(words[0], 1)
    if len(words) < length:
        raise UserError(f"{words[0]} needs a value")
    switch, *values = words[:length]
    del words[:length]
    if switch in _NUMERIC:
        _check_digits(switch, values[-1])
    if switch in ("--max-jobs-run", "-tc"):
        # Both cmd.sh and a script may set a limit, and both limits must hold.
        limits = (values[0], options.get("max_jobs_run", values[0]))
        options["max_jobs_run"] = str(min(_count("max_jobs_run", text, 1) for text in limits))
    elif switch.startswith("--"):
        options[switch[2:].replace("-", "_")] = values[0]
    else:
        flags += [switch, *values]


def _count(name: str, text: str, least: int) -> int:
    switch = "--" + name.replace("_", "-")
    _check_digits(switch, text)
    if not text.isdecimal() or int(text) < least:
        raise UserError(f"{switch} must be a whole number from {least} up, not '{text}'")
    # A huge --max-jobs-run is how scripts say that there is no limit.
    if int(text) > MAX_COUNT and name != "max_jobs_run":
        raise UserError(f"{switch} {text} is over the limit of {MAX_COUNT:,}")
    return int(text)


def seconds_from_environment(variable: str, default: int, least: int) -> int:
    """Read a variable that sets a wait, of at most a day."""
    text = os.environ.get(variable) or str(default)
    if not (re.fullmatch(r"[0-9]{1,5}", text) and least <= int(text) <= _DAY_SECONDS):
        raise UserError(
            f"{variable} must be a whole number of seconds from {least} to {_DAY_SECONDS:,}, "
            f"not '{text}'"
        )
    return int(text)


def _check_digits(name: str, text: str) -> None:
    if re.search(rf"(?<![\d.])\d{{{MAX_DIGITS + 1}}}", text):
        raise UserError(f"{name} has a number that is over the limit of {MAX_DIGITS} digits")


def _quote(word: str) -> str:
    """Quote by Kaldi's rule, under which a word with no whitespace, such as `|`, is syntax."""
    if re.fullmatch(r"\S+", word, re.ASCII):
        return word
    return f"'{word}'" if '"' in word else f'"{word}"'
