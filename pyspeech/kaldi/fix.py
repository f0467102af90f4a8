"""Repair a data directory in place, keeping what it held in a new backup."""

import logging
import shutil
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from pyspeech.errors import UserError
from pyspeech.kaldi import layout
from pyspeech.kaldi.layout import examples
from pyspeech.kaldi.tables import format_lines, read_rows
from pyspeech.storage import atomic, textfile

log = logging.getLogger(__name__)

Tables = Mapping[str, Mapping[str, str]]


@dataclass(frozen=True)
class Repair:
    """What `fix` did. There is no backup where it had nothing to change."""

    kept: int
    total: int
    written: list[str]
    backup: Path | None


def fix(folder: Path) -> Repair:
    """Tidy and sort each table, keep the utterances that all of them share, and rebuild spk2utt.

    A fault with more than one possible repair is refused before anything changes.
    """
    names = layout.table_names(folder)
    tables = {name: _read(folder / name) for name in names}
    if "utt2spk" not in tables:
        tables["utt2spk"] = _invert_spk2utt(folder)
    kept = _shared_utterances(folder, tables)
    texts = {
        name: "".join(format_lines(folder / name, table))
        for name, table in _prune(tables, kept).items()
    }
    changed = sorted(name for name, text in texts.items() if not _holds(folder / name, text))
    backup = back_up(folder, [*names, "spk2utt"]) if changed else None
    for name in changed:
        atomic.write_text(folder / name, texts[name])
    return Repair(len(kept), len(tables["utt2spk"]), changed, backup)


def _read(path: Path) -> dict[str, str]:
    """Read a table, passing over exact repeats and rows that leave no audio."""
    parse = layout.value_parser(path.name)
    rows: dict[str, tuple[int, str | None]] = {}
    for number, key, value in read_rows(path):
        try:
            tidy = parse(value)
        except layout.NoDuration:
            tidy = None
        except ValueError as error:
            raise UserError(f"{path}, line {number}: {error}; nothing was changed") from None
        first, earlier = rows.setdefault(key, (number, tidy))
        if earlier != tidy:
            raise UserError(
                f"{path}, lines {first} and {number}: {key} is listed twice, with different "
                "values; remove the wrong one. Nothing was changed"
            )
    return {key: tidy for key, (_, tidy) in rows.items() if tidy is not None}


def _invert_spk2utt(folder: Path) -> dict[str, str]:
    path = folder / "spk2utt"
    if not path.exists():
        raise UserError(
            f"{folder}: no utt2spk; write a line `utterance speaker` for each utterance"
        )
    utt2spk: dict[str, str] = {}
    for number, speaker, utterances in read_rows(path):
        for utterance in textfile.words(utterances):
            if utt2spk.setdefault(utterance, speaker) != speaker:
                raise UserError(
                    f"{path}, line {number}: {utterance} belongs to both {utt2spk[utterance]} and "
                    f"{speaker}; remove the wrong one. Nothing was changed"
                )
    return utt2spk


def _shared_utterances(folder: Path, tables: Tables) -> set[str]:
    """Find the utterances that every table covers, saying what each table removes."""
    utt2spk = tables["utt2spk"]
    key_of: dict[layout.Kind, Mapping[str, str]] = {
        "utterance": {utterance: utterance for utterance in utt2spk},
        "speaker": utt2spk,
        "recording": _recordings(tables),
    }
    kept = set(utt2spk)
    removals, strays = [], []
    for name, table in tables.items():
        keys = key_of[layout.key_kind(name)]
        if lost := [utterance for utterance, key in keys.items() if key not in table]:
            kept.difference_update(lost)
            removals.append(f"{name} removes {len(lost)} of {len(utt2spk)} ({examples(lost)})")
        if unused := table.keys() - set(keys.values()):
            strays.append(f"no utterance uses {len(unused)} of {name}'s ids ({examples(unused)})")
    if not kept:
        reasons = "; ".join(removals + strays) if utt2spk else "utt2spk is empty"
        raise UserError(
            f"{folder}: no utterance would remain, so nothing was changed: {reasons}. "
            "Give the tables the same ids"
        )
    for finding in removals + strays:
        log.warning(finding)
    return kept


def _recordings(tables: Tables) -> dict[str, str]:
    """Map each utterance of utt2spk to its recording, where it has one."""
    utt2spk = tables["utt2spk"]
    if "segments" not in tables:
        return {utterance: utterance for utterance in utt2spk}
    return {key: value.split()[0] for key, value in tables["segments"].items() if key in utt2spk}


def _prune(tables: Tables, kept: set[str]) -> Tables:
    utt2spk = {utterance: tables["utt2spk"][utterance] for utterance in kept}
    recordings = {name for utterance, name in _recordings(tables).items() if utterance in kept}
    expected = layout.expected_keys(utt2spk, recordings)
    pruned = {
        name: {key: table[key] for key in expected[layout.key_kind(name)]}
        for name, table in tables.items()
    }
    spk2utt = {speaker: " ".join(group) for speaker, group in layout.speaker_table(utt2spk).items()}
    return {**pruned, "spk2utt": spk2utt}


def _holds(path: Path, text: str) -> bool:
    return path.exists() and path.read_bytes() == text.encode()


def back_up(folder: Path, names: Iterable[str]) -> Path:
    """Copy those of these files that exist into a new folder under .backup, and give that."""
    candidates = (folder / ".backup" / str(number) for number in count(1))
    backup = next(path for path in candidates if not path.exists())
    backup.mkdir(parents=True)
    for name in names:
        if (folder / name).exists():
            (backup / name).parent.mkdir(parents=True, exist_ok=True)
            with (folder / name).open("rb") as original, atomic.writing(backup / name) as copy:
                shutil.copyfileobj(original, copy)
    return backup
