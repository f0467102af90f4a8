"""The options that `run.sh` remembers from one call to the next."""

from dataclasses import asdict, dataclass
from pathlib import Path

from pyspeech.stored import Format

_FORMAT = Format("options", 1)
_FILE_NAME = "options.json"


@dataclass(frozen=True)
class Remembered:
    corpus: str | None = None
    feats: str | None = None

    @classmethod
    def read(cls, folder: Path) -> "Remembered":
        path = folder / _FILE_NAME
        return cls(**_FORMAT.read(path)) if path.exists() else cls()

    def write(self, folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        _FORMAT.write(folder / _FILE_NAME, asdict(self))
