"""What jobs have to say, on its way to the user's terminal.

A job may run on another machine, so it appends its messages and progress to a file beside its
log, and the stage that submitted it follows that file.
"""

import json
import logging
import os
import shutil
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from tqdm import tqdm

from pyspeech import progress

log = logging.getLogger(__name__)

_MAX_WARNINGS = 10


def folder_of(experiment: Path) -> Path:
    """It holds a file for each job, while they run."""
    return experiment / "log" / "messages"


class Sender(logging.Handler):
    """A job's end."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        self._path = path

    def emit(self, record: logging.LogRecord) -> None:
        message = {"level": record.levelno, "text": record.getMessage()}
        message |= {name: vars(record)[name] for name in ("done", "total") if name in vars(record)}
        try:
            with self._path.open("a") as file:
                file.write(json.dumps(message) + "\n")
        except OSError:
            pass  # Nobody follows a job that is rerun by hand, and its log holds the same.


def report_to_submitter(experiment: Path, job: int) -> None:
    """Send this job's messages and progress on. Of the ranks but 0, only warnings are sent."""
    package = logging.getLogger("pyspeech")
    for handler in package.handlers:
        handler.setLevel(logging.INFO)
    package.addHandler(Sender(folder_of(experiment) / str(job)))
    if int(os.environ.get("RANK", 0)):
        package.setLevel(logging.WARNING)
    else:
        progress.log.setLevel(logging.DEBUG)


def progress_in(folder: Path) -> list[str]:
    """How far the running jobs have come, in a line, if the last that they sent says so."""
    latest = []
    for path in folder.glob("*"):
        with suppress(OSError, ValueError, IndexError):
            latest.append(json.loads(path.read_bytes().splitlines()[-1]))
    if not (counting := [message for message in latest if "done" in message]):
        return []
    done, total = (sum(message[name] for message in counting) for name in ("done", "total"))
    return [f"{counting[0]['text']}: {done} of {total}"]


class Follower:
    """The submitting end. It shows one progress bar for all jobs, and keeps their first error."""

    def __init__(self, folder: Path, logs: Path) -> None:
        self.error: str | None = None
        self._folder, self._logs = folder, logs
        self._offsets: Counter[Path] = Counter()
        self._progress: dict[Path, dict[str, Any]] = {}
        self._warnings: set[str] = set()
        self._bar: tqdm[Any] | None = None

    def __enter__(self) -> Self:
        shutil.rmtree(self._folder, ignore_errors=True)
        self._folder.mkdir(parents=True)
        return self

    def __exit__(self, *_: object) -> None:
        self._hide_bar()
        shutil.rmtree(self._folder, ignore_errors=True)
        if len(self._warnings) > _MAX_WARNINGS:
            log.warning(
                "%d more warnings are in %s", len(self._warnings) - _MAX_WARNINGS, self._logs
            )

    def poll(self) -> None:
        for path in sorted(self._folder.glob("*")):
            with path.open("rb") as file:
                file.seek(self._offsets[path])
                whole_lines = file.read().rpartition(b"\n")[0]
            if whole_lines:
                self._offsets[path] += len(whole_lines) + 1
                for line in whole_lines.split(b"\n"):
                    self._receive(path, line)
        self._draw_bar()

    def _receive(self, path: Path, line: bytes) -> None:
        try:
            message = json.loads(line)
        except ValueError:
            return  # A network file system may tear lines that several nodes append at once.
        if "done" in message:
            self._progress[path] = message
        elif message["level"] >= logging.ERROR:
            self.error = self.error or message["text"]
        elif message["text"] not in self._warnings:
            if message["level"] == logging.WARNING:
                self._warnings.add(message["text"])
                if len(self._warnings) > _MAX_WARNINGS:
                    return
            self._progress.pop(path, None)
            self._hide_bar()
            log.log(message["level"], "%s", message["text"])

    def _draw_bar(self) -> None:
        if not self._progress:
            return
        messages = list(self._progress.values())
        label = messages[0]["text"]
        if self._bar is None or self._bar.desc != label:
            self._hide_bar()
            self._bar = tqdm(desc=label, leave=False, disable=None)
            self._bar.desc = label
        self._bar.total = sum(message["total"] for message in messages)
        self._bar.n = sum(message["done"] for message in messages)
        self._bar.refresh()

    def _hide_bar(self) -> None:
        if self._bar is not None:
            self._bar.close()
            self._bar = None
