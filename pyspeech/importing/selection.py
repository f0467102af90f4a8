"""Choosing the entries that make good utterances, and saying why the others do not."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from pyspeech.errors import UserError
from pyspeech.features.audio import OVERSHOOT
from pyspeech.importing.entries import Entry, LeftOut
from pyspeech.importing.probe import measure, probe
from pyspeech.kaldi import pipes
from pyspeech.progress import Progress
from pyspeech.storage import textfile

# Manifests round their times, so a segment this close to both ends is the whole recording.
_WHOLE = 0.011


def usable(entries: Sequence[Entry], left_out: LeftOut) -> list[Entry]:
    """Those that can be written and read. An entry that spans its recording loses its times."""
    has_sets = any(entry.set_name for entry in entries)
    by_audio: dict[str, list[Entry]] = defaultdict(list)
    for entry in entries:
        if fault := _fault(entry, has_sets):
            left_out.add(fault, entry.origin)
        else:
            by_audio[entry.location].append(entry)
    kept: list[Entry] = []
    progress = Progress("checking audio", len(by_audio))
    for done, group in enumerate(by_audio.values(), 1):
        # A command is never run here: that is for the user to allow, once they have seen it.
        fitting = group if group[0].is_command else _fitting(group, left_out)
        kept += _without_repeats(fitting, left_out)
        progress.reach(done)
    return kept


def _fault(entry: Entry, has_sets: bool) -> str | None:
    if has_sets and not entry.set_name:
        return "no set, where the others have one"
    if entry.start is not None and entry.start < 0:
        return "a start before 0"
    if entry.start is not None and entry.end is not None and entry.end - entry.start < 0.001:
        return "an end that is not after its start"
    is_command = pipes.is_command(entry.audio)
    if is_command or len(entry.audio.splitlines()) > 1 or entry.audio != entry.audio.strip():
        return "an audio path that wav.scp cannot hold; rename the file"
    try:
        textfile.checked(entry.audio)
        textfile.checked(entry.text or "")
    except textfile.NotText:
        return "a file name or a transcript that is not Unicode text"
    return None


def _fitting(group: Sequence[Entry], left_out: LeftOut) -> Iterator[Entry]:
    """Those entries of one recording that lie within it."""
    audio = group[0].audio
    try:
        facts = probe("audio", audio)
        if any(max(entry.start or 0, entry.end or 0) > facts.seconds + _WHOLE for entry in group):
            facts = measure("audio", audio)
    except UserError as error:
        for entry in group:
            left_out.add("unreadable audio", entry.origin, str(error).removeprefix("audio at "))
        return
    for entry in group:
        start, end = entry.start or 0.0, facts.seconds if entry.end is None else entry.end
        if start > facts.seconds - 0.001 or end > facts.seconds + OVERSHOOT:
            detail = f"{start:g} to {end:g} s of {facts.seconds:g} s"
            left_out.add("times beyond the end of the recording", entry.origin, detail)
        elif (entry.channel or 0) >= facts.channels:
            left_out.add("a channel that its recording lacks", entry.origin, str(entry.channel))
        else:
            is_whole = start < _WHOLE and end > facts.seconds - _WHOLE and entry.channel is None
            entry.start, entry.end = None if is_whole else start, min(end, facts.seconds)
            yield entry


def _without_repeats(group: Iterable[Entry], left_out: LeftOut) -> Iterator[Entry]:
    by_span: dict[object, list[Entry]] = defaultdict(list)
    for entry in group:
        # Two speakers may talk at once in a segment, but hardly through a whole recording.
        speaker = None if entry.start is None else entry.speaker
        by_span[entry.start, entry.end, entry.channel, speaker].append(entry)
    for same in by_span.values():
        if len(same) > 1 and len({entry.text for entry in same}) > 1:
            for entry in same:
                left_out.add(
                    "different transcripts of the same audio (if these are its parts, give "
                    "--start-column and --end-column)",
                    entry.origin,
                )
            continue
        # What a test set holds must not be trained on.
        [first, *repeats] = sorted(same, key=lambda entry: entry.set_name == "train")
        for entry in repeats:
            left_out.add("the same audio and transcript as another", entry.origin, first.origin)
        yield first
