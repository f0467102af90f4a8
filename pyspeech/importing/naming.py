"""Ids for recordings, speakers and utterances, which sort as Kaldi requires."""

import os
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, TypeVar

from pyspeech.importing.entries import Entry, stem_of
from pyspeech.storage import textfile

Key = TypeVar("Key")

# Common Voice names a speaker with 128 hexadecimal digits.
_LONG_HASH = re.compile(r"([0-9a-f]{16})[0-9a-f]{48,}")
_UP_TO_HYPHEN = re.compile(r"[!-\-]")
_UNFIT = re.compile(r"[\s/\\]+")


class Ids(NamedTuple):
    utterance: str
    speaker: str
    recording: str


def name_entries(entries: Sequence[Entry]) -> list[Ids]:
    """An utterance's id begins with its speaker's. An unknown speaker is named as the recording."""
    recordings = _recording_ids(entries)
    owners = [
        (True, safe(entry.speaker)) if entry.speaker else (False, recordings[entry.location])
        for entry in entries
    ]
    speakers = _speaker_ids(owners)
    given = Counter(entry.name for entry in entries)
    names = {}
    for index, (entry, owner) in enumerate(zip(entries, owners, strict=True)):
        speaker = speakers[owner]
        name = recordings[entry.location]
        if entry.start is not None:
            name += f"-{round(entry.start * 1000):08}-{round((entry.end or 0) * 1000):08}"
        if entry.name and given[entry.name] == 1:
            name = safe(entry.name)
        for prefix in (speaker, owner[1]):
            if name == prefix or name.startswith(f"{prefix}-"):
                names[index] = speaker + name.removeprefix(prefix)
                break
        else:
            names[index] = f"{speaker}-{name}"
    utterances = _unique(names, "-")
    return [
        Ids(utterances[index], speakers[owner], recordings[entry.location])
        for index, (entry, owner) in enumerate(zip(entries, owners, strict=True))
    ]


def safe(name: str) -> str:
    """A name that is one field of a table, and can name a file."""
    name = _UNFIT.sub("_", textfile.composed(name).strip())
    if not name.isprintable():
        name = "".join(filter(str.isprintable, name))
    return name if name.strip(".") else "_"


def alike(names: Iterable[str]) -> list[str]:
    """The groups of names that differ only in case, width or a closing full stop."""
    groups = defaultdict(list)
    for name in sorted(set(map(safe, names))):
        groups[unicodedata.normalize("NFKC", name).casefold().rstrip(".")].append(name)
    return [" and ".join(group) for group in groups.values() if len(group) > 1]


def _recording_ids(entries: Sequence[Entry]) -> dict[str, str]:
    """Each file's name, or its path if that name is not its alone."""
    files = sorted({entry.audio for entry in entries if not entry.is_command})
    names = {path: stem_of(path) for path in files}
    counts = Counter(names.values())
    if shared := [path for path in files if counts[names[path]] > 1]:
        root = os.path.join(os.path.commonpath(shared), "")
        names |= {p: os.path.splitext(p.removeprefix(root))[0].replace("/", "-") for p in shared}
    names |= {entry.location: entry.name or "command" for entry in entries if entry.is_command}
    return _unique({location: safe(name) for location, name in names.items()}, "_")


def _speaker_ids(owners: Iterable[tuple[bool, str]]) -> dict[tuple[bool, str], str]:
    names = {owner: owner[1] for owner in sorted(set(owners), reverse=True)}
    names |= {o: short[1] for o in names if o[0] and (short := _LONG_HASH.fullmatch(o[1]))}
    names = _unique(names, "_")
    taken = set(names.values())
    # The utterances of `ann` and `ann-marie` would sort among each other.
    if any(
        name[: mark.start()] in taken for name in taken for mark in _UP_TO_HYPHEN.finditer(name)
    ):
        return _unique({owner: _UP_TO_HYPHEN.sub("_", name) for owner, name in names.items()}, "_")
    return names


def _unique(names: Mapping[Key, str], separator: str) -> dict[Key, str]:
    """Number the second and later uses of a name."""
    taken, uses = set(names.values()), Counter[str]()
    unique = {}
    for key, name in names.items():
        unique[key] = name
        uses[name] += 1
        if uses[name] > 1:
            while (numbered := f"{name}{separator}{uses[name]}") in taken:
                uses[name] += 1
            unique[key] = numbered
            taken.add(numbered)
    return unique
