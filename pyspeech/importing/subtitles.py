"""Timed transcripts: SubRip, WebVTT, and the labels of Audacity and HTK."""

import html
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from pyspeech.errors import UserError

_TIME = r"(?:(\d{1,4}):)?(\d{1,2}):(\d{1,2})(?:[.,:](\d{1,6}))?"
_TIMING = re.compile(rf"{_TIME}\s*-->\s*{_TIME}(?:\s.*)?")
_VTT_BLOCK = re.compile(r"(NOTE|STYLE|REGION|WEBVTT)(\s|$)")
_VOICE = re.compile(r"<v(?:\.[^\s>]*)?\s+([^>]+)>")
_WORD_TIME = re.compile(r"<[\d:.]+>")
# Tags, positions such as {\an8}, and descriptions of sounds.
_NOT_SPOKEN = re.compile(
    r"</?[a-zA-Z\d][^<>]*>|\{\\[^{}]*\}|\[[^\[\]]*\]|^\W*\([^()]*\)\W*$"
    r"|\([^\W\d]+(?: [^\W\d]+)?\)"  # (laughs) or (door slams), but not a longer aside.
)
# `JOHN: Hello`, or a meeting's `Ann Lee: Hello`.
_NAME = re.compile(r"[-–> ]*((?:[^\W\d][\w.'’-]*)(?: \w[\w.'’-]*){0,2}): ")
# A spreadsheet that has saved the labels writes 2.000000 as 2.
_AUDACITY_LABEL = re.compile(r"(\d+(?:[.,]\d+)?)\t(\d+(?:[.,]\d+)?)(?:\t(.*))?")
_AUDACITY_FREQUENCIES = re.compile(r"\\\t-?[\d.,]+\t-?[\d.,]+")
_HTK_LABEL = re.compile(r"\d+\s+\d+\s+(\S.*)")
_HTK_SILENCES = ("sil", "sp", "pau")


class Cue(NamedTuple):
    """Some words of a recording. With no times, they are all of its words."""

    place: str
    """Where it is in its file, for messages."""
    text: str
    start: float | None = None
    end: float | None = None
    speaker: str | None = None


def read_subtitles(path: Path, text: str) -> Iterator[Cue]:
    """The cues of an SRT or VTT file, without their markup."""
    # YouTube's automatic captions, which time each word, scroll: a cue repeats the line before.
    scrolls, shown = bool(_WORD_TIME.search(text)), ""
    blocks = list(_blocks(path, text))
    names = _speaker_names(_spoken(line) for *_, lines in blocks for line in lines)
    for number, timing, lines in blocks:
        voices, spoken = set(_VOICE.findall(" ".join(lines))), []
        for line in filter(None, map(_spoken, lines)):
            if (label := _NAME.match(line)) and label[1] in names:
                voices.add(label[1])
                line = line[label.end() :]
            spoken.append(line)
        repeats = scrolls and spoken[:1] == [shown]
        shown = spoken[-1] if spoken else shown
        if repeats and not spoken[1:]:
            continue
        words = _spoken(" ".join(spoken[repeats:]))
        start, end = _seconds(*timing.groups("0")[:4]), _seconds(*timing.groups("0")[4:])
        speaker = voices.pop().strip() if len(voices) == 1 else None
        yield Cue(f"line {number}", html.unescape(words), start, end, speaker)


def _spoken(line: str) -> str:
    return " ".join(_NOT_SPOKEN.sub("", line).split())


def _speaker_names(lines: Iterable[str]) -> set[str]:
    """What begins lines before a colon, if it is in capitals, or recurs with capital initials."""
    counts = Counter(label[1] for line in lines if (label := _NAME.match(line)))
    return {
        name
        for name, count in counts.items()
        if name.isupper() or (count > 1 and not any(word.islower() for word in name.split()))
    }


def _blocks(path: Path, text: str) -> Iterator[tuple[int, re.Match[str], list[str]]]:
    """Each cue's line number, times and lines of text."""
    lines = [line.strip() for line in text.split("\n")]
    is_vtt = text.lstrip().startswith("WEBVTT")
    starts = [index for index, line in enumerate(lines) if "-->" in line]
    if not starts and not is_vtt:
        raise UserError(f"{path}: no subtitles; expected times as 00:00:01,000 --> 00:00:02,500")
    for start, following in zip(starts, [*starts[1:], None], strict=False):
        if not (timing := _TIMING.fullmatch(lines[start])):
            raise UserError(
                f"{path}, line {start + 1}: expected times as 00:00:01,000 --> 00:00:02,500, "
                f"found {lines[start][:80]!r}"
            )
        body = lines[start + 1 : following]
        if following is not None:
            body = _without_next_name(body, is_vtt)
        paragraphs = "\n".join(body).split("\n\n")
        kept = takewhile(lambda each: not (is_vtt and _VTT_BLOCK.match(each.lstrip())), paragraphs)
        yield start + 1, timing, "\n".join(kept).split("\n")


def _without_next_name(body: list[str], is_vtt: bool) -> list[str]:
    """Drop the number or name that comes before the next cue's times."""
    filled = [index for index, line in enumerate(body) if line]
    if not filled:
        return body
    last = filled[-1]
    stands_apart = last > 0 and not body[last - 1]
    if is_vtt:
        is_name = stands_apart and last == len(body) - 1
    else:
        is_name = body[last].isdecimal() and (stands_apart or last == len(body) - 1)
    return body[:last] if is_name else body


def _seconds(hours: str, minutes: str, seconds: str, fraction: str) -> float:
    return 3600 * int(hours) + 60 * int(minutes) + float(f"{seconds}.{fraction}")


def _label_cue(line: int, label: re.Match[str]) -> Cue:
    start, end = (float(label[i].replace(",", ".")) for i in (1, 2))
    return Cue(f"line {line}", label[3] or "", start, end)


def read_plain(path: Path, text: str) -> list[Cue]:
    """A `.txt` or `.lab` file: the words of a whole recording, or labels with their times."""
    lines = {n: line.strip() for n, line in enumerate(text.split("\n"), 1) if line.strip()}
    labels = [label[1] for line in lines.values() if (label := _HTK_LABEL.fullmatch(line))]
    # HTK counts in units of 100 ns, and TIMIT in samples, so their times are never small.
    # A single line must start at 0, or it may well be a transcript that begins with numbers.
    are_labels = len(labels) == len(lines) and (len(lines) > 1 or text.split()[:1] == ["0"])
    if are_labels and len(lines[max(lines)].split()[1]) > 4:
        return [Cue("", " ".join(label for label in labels if label not in _HTK_SILENCES))]
    lines = {n: line for n, line in lines.items() if not _AUDACITY_FREQUENCIES.fullmatch(line)}
    timed = {n: label for n, line in lines.items() if (label := _AUDACITY_LABEL.fullmatch(line))}
    if not timed or 2 * len(timed) < len(lines):
        return [Cue("", " ".join(lines.values()))]
    if odd := sorted(lines.keys() - timed.keys()):
        raise UserError(
            f"{path}, line {odd[0]}: expected a start, an end and a text with tabs between them, "
            f"as on line {min(timed)}, found {lines[odd[0]][:80]!r}"
        )
    return [_label_cue(n, label) for n, label in timed.items()]
