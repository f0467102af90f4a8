"""`state.json`: the last stage that began in an experiment, and how it ended."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from pyspeech.errors import UserError, describe
from pyspeech.storage.records import Damaged, Format

_FORMAT = Format("state", 1)
_FILE_NAME = "state.json"


@dataclass(frozen=True)
class State:
    stage: str
    done: bool = False
    error: str | None = None

    @classmethod
    def read(cls, folder: Path) -> "State | None":
        try:
            return _FORMAT.read_as(folder / _FILE_NAME, cls)
        except (FileNotFoundError, Damaged):
            return None  # The next stage writes it again.

    def write(self, folder: Path) -> None:
        with suppress(OSError):  # On a full disk, the stage's own error says more.
            _FORMAT.write(folder / _FILE_NAME, asdict(self))

    @contextmanager
    def recorded(self, folder: Path) -> Iterator[None]:
        self.write(folder)
        try:
            yield
        except (UserError, OSError) as error:
            replace(self, error=describe(error)).write(folder)
            raise
        replace(self, done=True).write(folder)
