"""A source as data directories."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pyspeech.errors import UserError, some
from pyspeech.importing import naming, selection
from pyspeech.importing.entries import Entry, LeftOut
from pyspeech.importing.settings import ImportSettings
from pyspeech.importing.sources import read_source
from pyspeech.importing.transcript_checks import MAX_SECONDS, unspoken_characters
from pyspeech.kaldi.datadir import DataDir, Segment
from pyspeech.storage import atomic, textfile
from pyspeech.tokens.normalisation import LANGUAGE, RAW_TEXT, normalise

log = logging.getLogger(__name__)

_LEFT_OUT_FILE = "left_out.txt"


@dataclass(frozen=True)
class Imported:
    data: DataDir
    """Every utterance that was kept."""
    sets: dict[str, DataDir]
    """The same in the source's own sets. It is empty if the source has fewer than two."""
    left_out: LeftOut

    def write_left_out(self, folder: Path) -> Path | None:
        """List all that was left out, if anything was, and return the file."""
        if not self.left_out.places:
            return None
        listing = self.left_out.listing().encode(errors="backslashreplace").decode()
        atomic.write_text(folder / _LEFT_OUT_FILE, listing)
        return folder / _LEFT_OUT_FILE


def import_corpus(source: Path, settings: ImportSettings | None = None) -> Imported:
    """Read a folder of recordings, a table or a manifest. Log what is left out, and why."""
    settings, left_out = settings or ImportSettings(), LeftOut()
    entries = read_source(source, settings, left_out)
    is_transcribed = any(entry.text is not None for entry in entries)
    spoken = _spoken(entries, settings) if is_transcribed else None
    if spoken is not None:
        for entry in (entry for entry in entries if not spoken[entry.text or ""]):
            left_out.add("no words", entry.origin)
        entries = [entry for entry in entries if spoken[entry.text or ""]]
    entries = selection.usable(entries, left_out)
    if not entries:
        raise UserError("\n  ".join([f"{source}: no utterances to import", *left_out.summary()]))
    for line in left_out.summary():
        log.warning(line)

    entries.sort(key=lambda entry: (entry.location, entry.start or 0.0))
    ids = naming.name_entries(entries)
    data = _data_dir(entries, ids, spoken, settings)
    _advise(entries, data, settings)
    members = defaultdict(list)
    for entry, own in zip(entries, ids, strict=True):
        members[naming.safe(entry.set_name or "")].append(own.utterance)
    sets = {name: data.subset(members[name]) for name in sorted(members) if len(members) > 1}
    return Imported(data, sets, left_out)


def _spoken(entries: Sequence[Entry], settings: ImportSettings) -> dict[str, str]:
    """Put each transcript on one line, and give what `text` will hold for it."""
    for entry in entries:
        entry.text = " ".join(textfile.words(entry.text or ""))
    written = {entry.text or "" for entry in entries}
    if not settings.normalise:
        return {text: text for text in written}
    return {text: normalise(text, settings.language) for text in written}


def _data_dir(
    entries: Sequence[Entry],
    ids: Sequence[naming.Ids],
    spoken: dict[str, str] | None,
    settings: ImportSettings,
) -> DataDir:
    named = {own.utterance: (entry, own) for entry, own in zip(entries, ids, strict=True)}
    utt2spk = {key: own.speaker for key, (_, own) in named.items()}
    segments = None
    if any(entry.start is not None for entry in entries):
        segments = {key: _segment(entry, own.recording) for key, (entry, own) in named.items()}
    wav = {own.recording if segments else key: e.location for key, (e, own) in named.items()}
    if spoken is None:
        return DataDir(utt2spk, None, wav, segments)
    raw = {key: entry.text or "" for key, (entry, _) in named.items()}
    other = {RAW_TEXT: raw} if settings.normalise else {}
    if settings.language:
        other[LANGUAGE] = dict.fromkeys(named, settings.language)
    text = {key: spoken[written] for key, written in raw.items()}
    return DataDir(utt2spk, text, wav, segments, other=other)


def _segment(entry: Entry, recording: str) -> Segment:
    end = None if entry.end is None else round(entry.end, 4)
    return Segment(recording, round(entry.start or 0.0, 4), end, entry.channel)


def _advise(entries: Sequence[Entry], data: DataDir, settings: ImportSettings) -> None:
    if data.text is None:
        log.warning("found no transcripts, so there is no `text`")
    elif settings.normalise and (unspoken := unspoken_characters(data.text)):
        remedy = "write them as words" if settings.language else "--language spells out numbers"
        log.warning("%s; %s", unspoken, remedy)
    if unknown := sum(not entry.speaker for entry in entries):
        log.warning(
            "%d of %d utterances name no speaker, so each of their recordings counts as one; "
            "give --speaker-column or --speaker-pattern, or a folder to each speaker",
            unknown,
            len(entries),
        )
    if alike := naming.alike({entry.speaker for entry in entries if entry.speaker}):
        log.warning("these count as different speakers; spell them alike if not: %s", some(alike))
    if long := [
        e.origin for e in entries if e.text and (e.end or 0) - (e.start or 0) > MAX_SECONDS
    ]:
        log.warning(
            "%d utterances last over %d s, which is too long to train on; `pyspeech data segment` "
            "cuts them: %s",
            len(long),
            MAX_SECONDS,
            some(long, 3),
        )
    if commands := [entry.audio for entry in entries if entry.is_command]:
        log.warning("wav.scp holds commands, such as `%s`, which later steps will run", commands[0])
