"""The options that `run.sh` remembers from one call to the next."""

import logging
from dataclasses import asdict, dataclass
from pathlib import Path

from pyspeech.storage.records import Damaged, Format

log = logging.getLogger(__name__)

_FORMAT = Format("options", 1)
_FILE_NAME = "options.json"


@dataclass(frozen=True)
class Remembered:
    corpus: str | None = None
    feats: str | None = None

    @classmethod
    def read(cls, folder: Path) -> "Remembered":
        try:
            return _FORMAT.read_as(folder / _FILE_NAME, cls)
        except (FileNotFoundError, NotADirectoryError):
            return cls()
        except Damaged:
            log.warning("%s is damaged, so its --corpus and --feats are lost", folder / _FILE_NAME)
            return cls()

    def write(self, folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        _FORMAT.write(folder / _FILE_NAME, asdict(self))
