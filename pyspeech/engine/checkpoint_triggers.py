"""Reasons to save a checkpoint within an iteration: a step count, the clock, or a signal."""

import os
import signal
import time
from dataclasses import dataclass, field
from pathlib import Path

from pyspeech.engine.settings import TrainSettings

STOP_VARIABLE = "PYSPEECH_STOP_FILE"


class Stopped(Exception):
    """All ranks are leaving the training, since one of them was asked to stop."""


@dataclass
class StopRequest:
    """A request to save and stop.

    A launcher and its workers share it through a file, since torchrun turns a signal into a
    failure instead of passing it on.
    """

    file: Path | None = None
    _made: bool = False

    @classmethod
    def listen(cls, file: Path | None = None) -> "StopRequest":
        """Treat SIGTERM, SIGINT and SIGUSR1 (Slurm's time-limit warning) as a stop request."""
        inherited = os.environ.get(STOP_VARIABLE)
        request = cls(file or (Path(inherited) if inherited else None))
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGUSR1):
            signal.signal(number, lambda *_: request.make())
        return request

    def make(self) -> None:
        self._made = True
        if self.file:
            self.file.touch()

    def is_made(self) -> bool:
        return self._made or (self.file is not None and self.file.exists())


@dataclass
class CheckpointTriggers:
    """Whether this rank wants a checkpoint. All ranks save one if any of them does."""

    settings: TrainSettings
    stop: StopRequest
    _saved_at: float = field(default_factory=time.monotonic)

    def is_due(self, steps_done: int) -> bool:
        every = self.settings.checkpoint_steps
        return (
            (every is not None and steps_done % every == 0)
            or time.monotonic() - self._saved_at >= self.settings.checkpoint_seconds
            or self.stop.is_made()
        )

    def note_save(self) -> None:
        self._saved_at = time.monotonic()
