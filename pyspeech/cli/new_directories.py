"""The data directories that commands write, which never replace anything."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from pyspeech.errors import UserError
from pyspeech.storage import atomic


def require_new(destination: Path, inputs: Sequence[Path]) -> None:
    target = destination.resolve()  # `absent/../train` does not exist, but names one that does.
    if any(folder.resolve().is_relative_to(target) for folder in inputs):
        raise UserError(f"{destination} is not empty, and holds the input; name a new directory")
    if target.exists() and not target.is_dir():
        raise UserError(f"{destination} is a file; name a new directory")
    if target.exists() and any(target.iterdir()):
        raise UserError(f"{destination} is not empty; remove it, or name a new directory")


@contextmanager
def new_folder(destination: Path) -> Iterator[Path]:
    """Give the folder to write in. One that did not exist appears whole or not at all."""
    target = destination.resolve()
    if target.exists():  # It keeps its owner and permissions, and may be a shell's own folder.
        yield target
    else:
        with atomic.building(target) as folder:
            yield folder


def size(utterances: int, speakers: int) -> str:
    counts = {"utterance": utterances, "speaker": speakers}
    return ", ".join(f"{count} {noun}{'s' * (count != 1)}" for noun, count in counts.items())
