"""A folder of recordings, each beside a transcript of the same name."""

import logging
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pyspeech.importing.audio_paths import AUDIO_FOLDERS
from pyspeech.importing.entries import AUDIO_SUFFIXES, SETS, Entry, LeftOut, is_audio
from pyspeech.importing.settings import ImportSettings
from pyspeech.importing.subtitles import Cue, read_plain, read_subtitles
from pyspeech.importing.textgrid import read_textgrid
from pyspeech.storage import textfile

log = logging.getLogger(__name__)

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
_LANGUAGE_TAG = re.compile(r"\.([a-z]{2,3})(?:[-_]\w+)*\.\w+$")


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
    if not settings.speaker_pattern:
        _warn_of_sessions({os.path.dirname(a) for group in groups for a in group.audio}, folder)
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
        elif transcript := _chosen(group.transcripts, settings.language, left_out):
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


def _chosen(transcripts: Sequence[str], language: str | None, left_out: LeftOut) -> str | None:
    wanted = re.split("[-_]", language or "")[0].lower()
    in_language = [path for path in transcripts if _language_of(path) == wanted]
    [best, *others] = _ranked(in_language or transcripts, TRANSCRIPT_SUFFIXES)
    if (own := _language_of(best)) and (
        foreign := [path for path in others if _language_of(path) not in (None, own)]
    ):
        left_out.add("transcripts in several languages; give --language", best, foreign[0])
        return None
    for path in transcripts:
        if path != best:
            left_out.add("the same name as another transcript, which is used", path)
    return best


def _language_of(transcript: str) -> str | None:
    """`pt` for `talk.pt-BR.srt`."""
    tagged = _LANGUAGE_TAG.search(transcript)
    return tagged[1] if tagged and not is_audio(f".{tagged[1]}") else None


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
    named = _named_folders(os.path.dirname(relative))
    return named[-1] if named else None


def _named_folders(relative: str) -> list[str]:
    return [name for name in Path(relative).parts if name.lower() not in (*_NOT_SPEAKERS, *SETS)]


def _warn_of_sessions(folders: Iterable[str], root: Path) -> None:
    """`ann/day1` and `bo/day1` would give one speaker, `day1`."""
    seen: dict[str, list[str]] = {}
    for named in filter(None, (_named_folders(os.path.relpath(f, root)) for f in sorted(folders))):
        if (other := seen.setdefault(named[-1], named)) != named:
            log.warning(
                "%s and %s are taken as one speaker; if the top folders are the speakers, give "
                "--speaker-pattern '^([^/]+)/'",
                *map("/".join, (other, named)),
            )
            return
