"""From the rows of a table, or the objects of a manifest, to entries."""

import logging
import math
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from pyspeech.errors import UserError, some
from pyspeech.importing.audio_paths import NO_SUCH_FILE, AudioFinder
from pyspeech.importing.entries import SETS, Entry, LeftOut
from pyspeech.importing.settings import ImportSettings
from pyspeech.storage import textfile

log = logging.getLogger(__name__)

# The usual names of each column, the likeliest first, as `plain_name` spells them.
USUAL_NAMES = {
    "audio": "audiofilepath audiopath audiofile audiofilename wavfilename wavpath wavfile path "
    "filepath filename audio wav file clip recording",
    "text": "text sentence transcript transcription rawtranscription rawtext normalizedtext "
    "normalisedtext words wrd",
    "speaker": "speaker speakerid speakername clientid spk spkid talker",
    "id": "utteranceid uttid utt segmentid id",
    "start": "start starttime begin begintime offset onset",
    "end": "end endtime stop stoptime",
    "duration": "duration dur length",
    "set": "split set subset partition",
}
_NONE = "none"
_TIME_UNIT = re.compile(r"(?<=\w)[\W_]+(m|milli)?(s|secs?|seconds)\W*$")
_LIKE_A_START = re.compile(r"start|begin|onset|offset|from$")
_CLOCK = re.compile(r"(?:(\d+):)?(\d+):([0-5]\d(?:[.,]\d+)?)")
_GROUPED_OR_DECIMAL = re.compile(r"[1-9]\d{0,2},\d{3}")
# 1,234.5 or 1.234,5 or 1 234.
_GROUPED = re.compile(r"\d{1,3}([,. '’])\d{3}(?:(?!\1)[.,]\d+|(?<![.,]...))")
_SPREADSHEET_ERROR = re.compile(r"#(NAME\?|N/A|VALUE!|REF!|DIV/0!|NUM!|NULL!|ERROR!)|Err:5\d\d")
_ROUNDED_NUMBER = re.compile(r"\d([.,]\d+)?E\+\d\d+")

Row = tuple[str, Mapping[str, str]]
"""A row's file and line, and its value in each column."""


def plain_name(name: str) -> str:
    """`Start time (s)` is `starttime`."""
    return re.sub(r"[\W_]", "", _TIME_UNIT.sub("", textfile.composed(name).lower()))


def _units_per_second(name: str) -> int:
    unit = _TIME_UNIT.search(name.lower())
    return 1000 if unit and unit[1] else 1


def find_columns(names: Sequence[str], settings: ImportSettings) -> dict[str, str]:
    """Give the column of each role that has one."""
    plain = {plain_name(name): name for name in reversed(names)}
    given = {role: getattr(settings, f"{role}_column") for role in USUAL_NAMES}
    found = {}
    for role, name in given.items():
        if name in names:
            found[role] = name
        elif name and name.isdecimal() and 1 <= int(name) <= len(names):
            found[role] = names[int(name) - 1]
        elif name and plain_name(name) in plain:
            found[role] = plain[plain_name(name)]
    for role, usual in USUAL_NAMES.items():
        free = [plain[name] for name in usual.split() if name in plain]
        if given[role] is None and (free := [name for name in free if name not in found.values()]):
            found[role] = free[0]
    return found


def read_rows(
    path: Path,
    names: Sequence[str],
    rows: Iterable[Row],
    settings: ImportSettings,
    left_out: LeftOut,
    decimal_comma: bool = False,
) -> Iterator[Entry]:
    """Find the columns, and each row's audio. `decimal_comma` says that 1,250 is below 2."""
    columns = _checked_columns(path, names, settings)
    log.info("%s: %s", path, ", ".join(f"{role} from `{name}`" for role, name in columns.items()))
    finder = AudioFinder(path.parent, settings.audio_dir)
    per_second = {role: _units_per_second(name) for role, name in columns.items()}
    for origin, row in rows:
        cells = {role: row.get(name, "").strip() for role, name in columns.items()}
        _refuse_rounded_ids(origin, cells)
        if not cells["audio"]:
            left_out.add("no audio named", origin)
        elif not (audio := finder.find(cells["audio"])):
            left_out.add(NO_SUCH_FILE, origin, cells["audio"])
        elif _SPREADSHEET_ERROR.fullmatch(cells.get("text", "")):
            left_out.add("a spreadsheet's error as the transcript", origin, cells["text"])
        elif "end" in cells and bool(cells["start"]) != bool(cells["end"]):
            left_out.add("only one of its start and its end", origin)
        else:
            start, end = _times(origin, cells, per_second, decimal_comma)
            set_name = cells.get("set", "").lower()
            yield Entry(
                origin,
                audio,
                cells.get("text"),
                cells.get("speaker") or None,
                cells.get("id") or None,
                start,
                end,
                set_name=SETS.get(set_name, set_name) or None,
            )


def _checked_columns(path: Path, names: Sequence[str], settings: ImportSettings) -> dict[str, str]:
    columns = find_columns(names, settings)
    listed = f"the columns are {some((name or '(no name)' for name in names), 20)}"
    for role in USUAL_NAMES:
        given = getattr(settings, f"{role}_column")
        if given not in (None, _NONE) and role not in columns:
            raise UserError(f"{path}: no column {given}, which --{role}-column names; {listed}")
    if "audio" not in columns:
        raise UserError(f"{path}: no column of audio files; {listed}. Name it with --audio-column")
    has_others = any(name and name not in columns.values() for name in names)
    if "text" not in columns and settings.text_column is None and has_others:
        raise UserError(
            f"{path}: no column of transcripts; {listed}. Name it with --text-column, or give "
            "`--text-column none`"
        )
    if twice := [name for name in columns.values() if names.count(name) > 1]:
        raise UserError(f"{path}: two columns are named `{twice[0]}`; rename one")
    if "start" not in columns:
        if "end" in columns:
            raise UserError(f"{path}: ends but no starts; {listed}. Name them with --start-column")
        columns.pop("duration", None)
        unread = [name for name in names if _LIKE_A_START.match(plain_name(name))]
        if unread and settings.start_column is None:
            log.warning(
                "%s: each row is taken as a whole recording. If `%s` is where it starts, give "
                "--start-column and --end-column",
                path,
                unread[0],
            )
    elif "end" in columns:
        columns.pop("duration", None)
    elif "duration" not in columns and settings.end_column is None:
        raise UserError(f"{path}: starts but no ends; {listed}. Name them with --end-column")
    return columns


def _refuse_rounded_ids(origin: str, cells: Mapping[str, str]) -> None:
    for role in ("speaker", "id"):
        if _ROUNDED_NUMBER.fullmatch(cells.get(role, "")):
            raise UserError(
                f"{origin}: the {role} {cells[role]} is a long number that a spreadsheet has "
                "rounded; format that column as text, and fill it in again"
            )


def _times(
    origin: str, cells: Mapping[str, str], per_second: Mapping[str, int], decimal_comma: bool
) -> tuple[float | None, float | None]:
    start, end, duration = (
        _seconds(origin, role, cells[role], decimal_comma) / per_second[role]
        if cells.get(role)
        else None
        for role in ("start", "end", "duration")
    )
    if duration is not None:
        start = start or 0.0  # NeMo may leave out the offset of a recording's first part.
        end = start + duration
    return start, end


def _seconds(origin: str, role: str, value: str, decimal_comma: bool) -> float:
    value = unicodedata.normalize("NFKC", value)
    if not decimal_comma and _GROUPED_OR_DECIMAL.fullmatch(value):
        readings = f"{value.replace(',', '.')} or {value.replace(',', '')}"
        raise UserError(f"{origin}: the {role} {value} may mean {readings} s; write one of these")
    if grouped := _GROUPED.fullmatch(value):
        value = value.replace(grouped[1], "")
    clock = _CLOCK.fullmatch(value)
    parts = clock.groups("0") if clock else ("0", "0", value)
    try:
        hours, minutes, seconds = (float(part.replace(",", ".")) for part in parts)
    except ValueError:
        hours = minutes = seconds = math.nan
    if not math.isfinite(total := 3600 * hours + 60 * minutes + seconds):
        raise UserError(
            f"{origin}: expected the {role} in seconds, as 75.5 or 0:01:15.5, found {value!r}"
        )
    return total
