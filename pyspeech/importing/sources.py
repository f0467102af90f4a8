"""Telling what kind of source a path is, and which sets it has."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from pyspeech.errors import UserError, some
from pyspeech.importing import folders, lhotse, manifests, tables
from pyspeech.importing.entries import SETS, Entry, LeftOut, is_audio, set_named_in
from pyspeech.importing.settings import ImportSettings

_MANIFEST = re.compile(r"(?![.~]).+\.(csv|tsv|jsonl?)(\.gz)?", re.IGNORECASE)
_SPREADSHEETS = (".xlsx", ".xlsm", ".xls", ".ods", ".numbers")
_COLUMNAR = (".parquet", ".arrow")
_ONE_RECORDING = (".srt", ".vtt", ".lab", ".textgrid")


def read_source(source: Path, settings: ImportSettings, left_out: LeftOut) -> list[Entry]:
    if not source.exists():
        raise UserError(f"{source}: no such file or folder")
    if source.is_dir():
        entries = list(_read_folder(source, settings, left_out))
        if not any(entry.set_name for entry in entries):
            _assign_sets_by_folder(entries, source)
    else:
        entries = list(_read_file(source, settings, left_out))
    if not any(entry.set_name == "train" for entry in entries) and not settings.set_column:
        for entry in entries:
            entry.set_name = None
    if settings.speaker_pattern:
        _assign_speakers(entries, source, settings.speaker_pattern)
    return entries


def _read_file(path: Path, settings: ImportSettings, left_out: LeftOut) -> Iterator[Entry]:
    _refuse_other_formats(path)
    if not (text := settings.read(path)).strip():
        raise UserError(f"{path}: empty; expected a table or a manifest")
    if not (manifests.is_json(text) or ".json" in path.name.lower()):
        return tables.read_table(path, text, settings, left_out)
    records = manifests.read_records(path, text)
    reader = lhotse if lhotse.kind_of(records[0][1]) else manifests
    entries: Iterator[Entry] = reader.read_manifest(path, records, settings, left_out)
    return entries


def _refuse_other_formats(path: Path) -> None:
    suffix = path.suffix.lower()
    if suffix in _SPREADSHEETS:
        raise UserError(f"{path}: a workbook is not read; save its sheet as `CSV UTF-8`")
    if suffix in _COLUMNAR:
        raise UserError(
            f"{path}: Parquet and Arrow are not read; write the audio to files, and list them in "
            "a metadata.csv with the columns file_name and text"
        )
    if suffix in _ONE_RECORDING or is_audio(path.name):
        raise UserError(f"{path}: give the folder that holds the recordings and their transcripts")


def _read_folder(folder: Path, settings: ImportSettings, left_out: LeftOut) -> Iterator[Entry]:
    if (folder / "utt2spk").exists() or (folder / "wav.scp").exists():
        raise UserError(f"{folder} is a data directory already; `pyspeech data fix` repairs one")
    listed = _manifests_in(folder)
    by_set = {path: name for path in listed if (name := set_named_in(path.name))}
    if "train" in by_set.values():
        for path, name in by_set.items():
            for entry in _read_file(path, settings, left_out):
                entry.set_name = name
                yield entry
        return
    groups = folders.find_namesakes(folder)
    is_transcribed = any(group.audio and group.transcripts for group in groups)
    # Hugging Face keeps a metadata file at the top, or one in the folder of each set.
    for pattern in ("metadata.*", "*/metadata.*", "data/*/metadata.*"):
        found = sorted(path for path in folder.glob(pattern) if _MANIFEST.fullmatch(path.name))
        if is_transcribed and not settings.audio_column:  # It may only describe the speakers.
            found = [path for path in found if "file_name" in settings.read(path)]
        if found:
            for path in found:
                yield from _read_file(path, settings, left_out)
            return
    if not is_transcribed:
        if len(listed) > 1:
            raise UserError(f"{folder} has several tables: {some(map(str, listed))}; name one")
        if listed:
            yield from _read_file(listed[0], settings, left_out)
            return
        for path in sorted([*folder.glob("*.*"), *folder.glob("data/*.*")]):
            if path.suffix.lower() in (*_SPREADSHEETS, *_COLUMNAR):
                _refuse_other_formats(path)
    if not any(group.audio for group in groups):
        raise UserError(
            f"{folder}: no audio, table or manifest; expected recordings beside their transcripts, "
            "such as a.wav and a.txt"
        )
    yield from folders.read_folder(folder, groups, settings, left_out)


def _manifests_in(folder: Path) -> list[Path]:
    """Without those of single recordings, and with only one of Lhotse's for the same audio."""
    names = sorted(os.listdir(folder))
    recordings = {os.path.splitext(name)[0] for name in names if is_audio(name)}
    found = [
        n for n in names if _MANIFEST.fullmatch(n) and os.path.splitext(n)[0] not in recordings
    ]
    for kind, better in (("recordings", "supervisions"), ("supervisions", "cuts")):
        found = [n for n in found if kind not in n or n.replace(kind, better) not in found]
    return [folder / name for name in found]


def _relative(entry: Entry, root: str) -> str:
    return entry.audio.removeprefix(os.path.join(root, ""))


def _assign_sets_by_folder(entries: Sequence[Entry], source: Path) -> None:
    """Beside `train` and another usual set, each folder is a set."""
    root = str(source.resolve())
    tops = [_relative(entry, root).removeprefix("data/").rpartition("/")[0] for entry in entries]
    tops = [top.partition("/")[0] for top in tops]
    names = {top: set_named_in(top) or top for top in set(tops)}
    if len(set(names.values()) & set(SETS.values())) > 1:
        for entry, top in zip(entries, tops, strict=True):
            entry.set_name = names[top] or None


def _assign_speakers(entries: Sequence[Entry], source: Path, pattern: str) -> None:
    root = str((source if source.is_dir() else source.parent).resolve())
    for entry in entries:
        relative = _relative(entry, root)
        match = re.search(pattern, os.path.basename(relative)) or re.search(pattern, relative)
        if not (match and match[1]):
            raise UserError(f"{entry.origin}: --speaker-pattern finds no speaker in {relative}")
        entry.speaker = match[1]
