"""A folder of recordings, each beside a transcript of the same name."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pyspeech.importing.audio_paths import AUDIO_FOLDERS
from pyspeech.importing.entries import AUDIO_SUFFIXES, SETS, Entry, LeftOut, is_audio
from pyspeech.importing.settings import ImportSettings
from pyspeech.importing.subtitles import Cue, read_plain, read_subtitles
from pyspeech.importing.textgrid import read_textgrid
from pyspeech.storage import textfile

# Where a recording has several, the earlier one is taken.
TRANSCRIPT_SUFFIXES = (".textgrid", ".srt", ".vtt", ".lab", ".txt")
_NOT_TRANSCRIPTS = (
    "readme",
    "license",
    "licence",
    "copying",
    "lexicon",
    "lexiconp",
    "lm",
    "left_out",
)
_NOT_SPEAKERS = (*AUDIO_FOLDERS, "audios", "data", "flac", "mp3", "corpus")


@dataclass
class Namesakes:
    """The files of one folder that differ only in their suffixes."""

    audio: list[str] = field(default_factory=list)
    transcripts: list[str] = field(default_factory=list)


def walk(folder: Path) -> Iterator[tuple[str, list[str]]]:
    """Each folder with its files, through links, and without those that are hidden."""
    seen = {os.path.realpath(folder)}  # Links may lead in circles.
    for parent, folders, names in os.walk(folder, onerror=_fail, followlinks=True):
        if parent != str(folder) and {"run.sh", "cmd.sh", "path.sh"} <= set(names):
            folders.clear()  # A recipe that is kept inside its corpus.
            continue
        visible = sorted(name for name in folders if not name.startswith((".", "__MACOSX")))
        places = {os.path.realpath(os.path.join(parent, name)): name for name in visible}
        folders[:] = [name for place, name in places.items() if place not in seen]
        seen.update(places)
        yield parent, sorted(name for name in names if not name.startswith((".", "~$")))


def _fail(error: OSError) -> None:
    raise error


def find_namesakes(folder: Path) -> list[Namesakes]:
    found: list[Namesakes] = []
    for parent, names in walk(folder):
        groups: dict[str, Namesakes] = defaultdict(Namesakes)
        for name in filter(is_audio, names):
            groups[_stem(name)].audio.append(os.path.join(parent, name))
        recorded = set(groups)
        for name in (name for name in names if name.lower().endswith(TRANSCRIPT_SUFFIXES)):
            stem = _stem(name)
            if stem not in recorded and _stem(stem) in recorded:  # talk.en.srt, or talk.wav.txt.
                stem = _stem(stem)
            if stem in recorded or stem.lower() not in _NOT_TRANSCRIPTS:
                groups[stem].transcripts.append(os.path.join(parent, name))
        found += groups.values()
    return found


def _stem(name: str) -> str:
    return textfile.composed(os.path.splitext(name)[0])


def read_folder(
    folder: Path, groups: Sequence[Namesakes], settings: ImportSettings, left_out: LeftOut
) -> Iterator[Entry]:
    """If no recording has a transcript, they are all taken without one."""
    is_transcribed = any(group.audio and group.transcripts for group in groups)
    root = str(folder.resolve())
    for group in groups:
        if not group.audio:
            for path in group.transcripts:
                left_out.add("no audio of the same name", path)
            continue
        [audio, *copies] = _ranked(group.audio, AUDIO_SUFFIXES)
        for path in copies:
            left_out.add("the same name as other audio, which is used", path)
        relative = audio.removeprefix(os.path.join(folder, ""))
        location, speaker = os.path.join(root, relative), _speaker(relative)
        if not is_transcribed:
            yield Entry(audio, location, speaker=speaker)
        elif not group.transcripts:
            left_out.add("no transcript of the same name", audio)
        elif transcript := _chosen(group.transcripts, left_out):
            if not (cues := _cues(Path(transcript), settings)):
                left_out.add("no words", transcript)
            for cue in cues:
                origin = f"{transcript}, {cue.place}" if cue.place else transcript
                yield Entry(
                    origin, location, cue.text, cue.speaker or speaker, None, cue.start, cue.end
                )


def _ranked(paths: Sequence[str], suffixes: Sequence[str]) -> list[str]:
    return sorted(paths, key=lambda path: (suffixes.index(_suffix(path)), len(path)))


def _suffix(path: str) -> str:
    return os.path.splitext(path)[1].lower()


def _chosen(transcripts: Sequence[str], left_out: LeftOut) -> str | None:
    [best, *others] = _ranked(transcripts, TRANSCRIPT_SUFFIXES)
    if others and (_suffix(others[0]), len(others[0])) == (_suffix(best), len(best)):
        left_out.add("transcripts in several languages; keep one", best, others[0])
        return None
    for path in others:
        left_out.add("the same name as another transcript, which is used", path)
    return best


def _cues(path: Path, settings: ImportSettings) -> list[Cue]:
    text, suffix = settings.read(path), path.suffix.lower()
    if not text.strip():
        return []
    if suffix == ".textgrid":
        return read_textgrid(path, text, settings.tiers)
    if suffix in (".srt", ".vtt"):
        return list(read_subtitles(path, text))
    return read_plain(path, text)


def _speaker(relative: str) -> str | None:
    """The nearest folder that is not named for a set or for the audio that it holds."""
    folders = relative.split(os.sep)[:-1]
    named = [name for name in folders if name.lower() not in (*_NOT_SPEAKERS, *SETS)]
    return named[-1] if named else None
