"""Transcripts as Kaldi's text, CTM, JSON, SRT subtitles and Praat's TextGrid."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict
from itertools import count, pairwise

from pyspeech.errors import UserError, some
from pyspeech.inference.transcript import StreamResult, Transcript
from pyspeech.kaldi.ctm import TimedWord, Track, format_ctm, track_of
from pyspeech.storage.records import Format

_JSON, _STREAM_JSON = Format("transcripts", 1), Format("stream result", 1)
# A subtitle ends at a pause, at the usual width of a line, or once it has stood long enough.
_CUE_PAUSE, _CUE_CHARACTERS, _CUE_SECONDS = 0.5, 42, 6.0
_MARK_SECONDS = 0.01


def to_text(*transcripts: Transcript) -> str:
    """A line `key words...` for each utterance, or `key-RANK words...` for each of its n-best."""
    lines = []
    for each in transcripts:
        key = each.utterance.key
        ranked = [f"{key}-{rank} {other.text}" for rank, other in enumerate(each.nbest, 1)]
        lines += ranked or [f"{key} {each.text}"]
    return "".join(line.rstrip() + "\n" for line in lines)


def to_ctm(*transcripts: Transcript) -> str:
    """A line for each word, with its confidence if it has one, by file, channel and time."""
    return format_ctm((_track(each), each.words) for each in transcripts)


def to_phone_ctm(*transcripts: Transcript) -> str:
    return format_ctm((_track(each), each.phones) for each in transcripts)


def _track(transcript: Transcript) -> Track:
    utterance = transcript.utterance
    return transcript.track or track_of(utterance.recording, utterance.channel)


def to_json(*transcripts: Transcript) -> str:
    record = _JSON.tag({"utterances": list(map(_record, transcripts))})
    return json.dumps(record, ensure_ascii=False, indent=1) + "\n"


def to_stream_json(result: StreamResult) -> str:
    """One line. A final result also has all that `to_json` gives for an utterance."""
    record = {"key": result.key, "final": result.is_final, "heard": result.heard}
    whole = _record(result.transcript) if result.transcript else {"text": result.text}
    return json.dumps(_STREAM_JSON.tag(record | whole), ensure_ascii=False) + "\n"


def _record(each: Transcript) -> dict[str, object]:
    def listed(name: str, items: Iterable[TimedWord]) -> list[dict[str, object]]:
        return [
            {name: item.word, "start": item.start, "end": item.end}
            | ({} if item.confidence is None else {"confidence": item.confidence})
            for item in items
        ]

    return (
        asdict(each.utterance)
        | {"text": each.text, "timing": each.timing, "words": listed("word", each.words)}
        | ({"phones": listed("phone", each.phones)} if each.phones else {})
        | ({"mismatches": _mismatch_records(each)} if each.mismatches else {})
        | ({"nbest": list(map(asdict, each.nbest))} if each.nbest else {})
    )


def _mismatch_records(transcript: Transcript) -> list[dict[str, object]]:
    return [
        asdict(each)
        | {"words": [each.words.start, each.words.stop], "text": transcript.text_of(each)}
        for each in transcript.mismatches
    ]


def to_mismatches(*transcripts: Transcript) -> str:
    """A line `key start end kind doubt words...` for each place where text and speech differ."""
    lines = (
        f"{each.utterance.key} {m.start:.3f} {m.end:.3f} {m.kind} {m.doubt:.2f} {each.text_of(m)}"
        for each in transcripts
        for m in each.mismatches
    )
    return "".join(line.rstrip() + "\n" for line in lines)


def to_srt(*transcripts: Transcript) -> str:
    """Subtitles for one recording. Where utterances overlap, a subtitle has a line of each."""
    _require_one_recording(transcripts)
    cues = [
        TimedWord(_line(cue), round(cue[0].start, 3), round(cue[-1].end, 3))
        for each in transcripts
        for cue in _cues(_spoken(each))
    ]
    return "".join(
        f"{number}\n{_clock(cue.start)} --> {_clock(cue.end)}\n{cue.word}\n\n"
        for number, cue in enumerate(_stacked(cues), 1)
    )


def to_textgrid(*transcripts: Transcript) -> str:
    """One recording's tiers `words` and `phones`; with several speakers, `SPEAKER - words`..."""
    _require_one_recording(transcripts)
    tiers = _tiers(transcripts)
    end = round(max(each.utterance.end for each in transcripts), 3)
    lines = ['File type = "ooTextFile"', 'Object class = "TextGrid"', ""]
    lines += ["xmin = 0", f"xmax = {end}", "tiers? <exists>", f"size = {len(tiers)}", "item []:"]
    for number, (name, items) in enumerate(tiers.items(), 1):
        intervals = list(_intervals(items, end))
        head = ['class = "IntervalTier"', f"name = {_quoted(name)}", "xmin = 0", f"xmax = {end}"]
        lines += _block(1, f"item [{number}]:", *head, f"intervals: size = {len(intervals)}")
        for place, item in enumerate(intervals, 1):
            fields = f"xmin = {item.start}", f"xmax = {item.end}", f"text = {_quoted(item.word)}"
            lines += _block(2, f"intervals [{place}]:", *fields)
    return "\n".join(lines) + "\n"


WRITERS: dict[str, Callable[..., str]] = {
    "text": to_text,
    "ctm": to_ctm,
    "phone-ctm": to_phone_ctm,
    "json": to_json,
    "mismatches": to_mismatches,
    "srt": to_srt,
    "textgrid": to_textgrid,
}


def _require_one_recording(transcripts: Iterable[Transcript]) -> None:
    if len(recordings := sorted({each.utterance.recording for each in transcripts})) > 1:
        raise UserError(f"this format holds one recording, not {some(recordings)}")


def _spoken(transcript: Transcript) -> list[TimedWord]:
    unspoken = {n for each in transcript.mismatches if each.kind == "unspoken" for n in each.words}
    return [word for place, word in enumerate(transcript.words) if place not in unspoken]


def _cues(words: Iterable[TimedWord]) -> list[list[TimedWord]]:
    cues: list[list[TimedWord]] = []
    for word in words:
        if (
            cues
            and word.start - cues[-1][-1].end < _CUE_PAUSE
            and word.end - cues[-1][0].start <= _CUE_SECONDS
            and len(_line([*cues[-1], word])) <= _CUE_CHARACTERS
        ):
            cues[-1].append(word)
        else:
            cues.append([word])
    return cues


def _stacked(cues: Sequence[TimedWord]) -> Iterator[TimedWord]:
    """Cues that never overlap: a new one begins whenever a line comes or goes."""
    waiting = sorted(cues, key=lambda cue: cue.start)[::-1]
    shown: list[TimedWord] = []
    for start, end in pairwise(sorted({time for cue in cues for time in (cue.start, cue.end)})):
        while waiting and waiting[-1].start <= start:
            shown.append(waiting.pop())
        if shown := [cue for cue in shown if cue.end > start]:
            yield TimedWord("\n".join(cue.word for cue in shown), start, end)


def _line(words: Iterable[TimedWord]) -> str:
    return " ".join(word.word for word in words)


def _clock(seconds: float) -> str:
    whole, thousandths = divmod(round(seconds * 1000), 1000)
    return f"{whole // 3600:02}:{whole // 60 % 60:02}:{whole % 60:02},{thousandths:03}"


def _tiers(transcripts: Sequence[Transcript]) -> dict[str, list[TimedWord]]:
    """An utterance whose words overlap its speaker's earlier ones goes to `words 2`, and so on."""
    several = len({each.utterance.speaker for each in transcripts}) > 1
    tiers: dict[str, list[TimedWord]] = {}
    for each in sorted(transcripts, key=lambda each: each.utterance.start):
        prefix = f"{each.utterance.speaker} - " if several else ""
        # Praat has no interval without length.
        spoken = [word for word in each.words if word.end > word.start]
        for number in count(1):
            suffix = f" {number}" if number > 1 else ""
            words = tiers.setdefault(f"{prefix}words{suffix}", [])
            if not (words and spoken) or words[-1].end <= spoken[0].start:
                break
        words += spoken
        tiers.setdefault(f"{prefix}phones{suffix}", []).extend(each.phones)
        if each.mismatches:
            tiers.setdefault(f"{prefix}mismatches{suffix}", []).extend(_mismatch_labels(each))
    return tiers


def _mismatch_labels(transcript: Transcript) -> Iterator[TimedWord]:
    """Words that take no time get an interval of 10 ms, so that Praat can show them."""
    end = round(transcript.utterance.end, 3)
    reached = 0.0
    for each in transcript.mismatches:
        label = f"{each.kind}: {transcript.text_of(each)}".removesuffix(": ")
        start = max(min(each.start, round(end - _MARK_SECONDS, 3)), reached)
        reached = min(max(each.end, round(start + _MARK_SECONDS, 3)), end)
        yield TimedWord(label, start, reached)


def _intervals(items: Sequence[TimedWord], end: float) -> Iterator[TimedWord]:
    """Cover 0 to `end` with no gap or overlap, as Praat demands."""
    reached = 0.0
    for item in sorted(items, key=lambda item: item.start):
        if item.start > reached:
            yield TimedWord("", reached, reached := item.start)
        if item.end > reached:
            yield TimedWord(item.word, reached, reached := item.end)
    if reached < end:
        yield TimedWord("", reached, end)


def _block(depth: int, title: str, *fields: str) -> list[str]:
    return ["    " * depth + title, *("    " * (depth + 1) + field for field in fields)]


def _quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'
