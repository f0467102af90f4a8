"""Finding the audio that a table or manifest names."""

import os
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from pyspeech.errors import UserError
from pyspeech.importing.entries import is_audio

AUDIO_FOLDERS = ("clips", "wavs", "wav", "audio", "recordings")
NO_SUCH_FILE = "no such audio file (if it is elsewhere, give --audio-dir)"
_OMITTED_SUFFIXES = (".wav", ".flac", ".mp3", ".ogg", ".opus", ".m4a")


class AudioFinder:
    """Looks in `audio_dir`, or else around the manifest's folder and in the working directory."""

    def __init__(self, folder: Path, audio_dir: Path | None) -> None:
        if audio_dir and not audio_dir.is_dir():
            raise UserError(
                f"{audio_dir.absolute()} is no folder; give --audio-dir that of the audio"
            )
        folder = folder.resolve()
        usual = [folder, *(folder / name for name in AUDIO_FOLDERS), folder.parent, Path.cwd()]
        bases = [audio_dir.resolve()] if audio_dir else usual
        self._bases = [str(base) for base in dict.fromkeys(bases) if base.is_dir()]
        self._has_moved = audio_dir is not None

    def find(self, name: str) -> str | None:
        """The absolute path of the file, if there is one."""
        for spelling in self._spellings(name):
            for base in [""] if os.path.isabs(spelling) else self._bases:
                if os.path.isfile(path := os.path.join(base, spelling)):
                    return os.path.realpath(path) if ".." in path else os.path.normpath(path)
        return None

    def _spellings(self, name: str) -> Iterator[str]:
        """The name as it is, and as it may be on another system or after a move."""
        yield name
        posix = os.path.expanduser(name.replace("\\", "/")) if "\0" not in name else name
        parts = posix.split("/")
        tails = ["/".join(parts[first:]) for first in range(len(parts) if self._has_moved else 1)]
        for tail in tails:
            forms = unicodedata.normalize("NFC", tail), unicodedata.normalize("NFD", tail)
            for form in dict.fromkeys([tail, *forms]):
                if form != name:
                    yield form
                if not is_audio(form):
                    yield from (form + suffix for suffix in _OMITTED_SUFFIXES)
