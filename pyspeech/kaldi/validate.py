"""Find every fault of a data directory in one pass, holding only ids in memory."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from itertools import pairwise
from pathlib import Path

from pyspeech.errors import UserError, describe, some
from pyspeech.kaldi import layout
from pyspeech.kaldi.tables import split_line
from pyspeech.storage import textfile

_FIX = "`pyspeech data fix`"
_UNICODE_SPACE = re.compile(r"[^\S\0-\x7f]")
_CONTROL = re.compile(r"[\x01-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]")
_RESERVED_WORDS = ("<s>", "</s>", "#0")


class Severity(StrEnum):
    ERROR = "error"  # neither pyspeech nor Kaldi can use the directory
    KALDI = "kaldi"  # pyspeech reads it, but Kaldi's scripts would not
    WARNING = "warning"


@dataclass
class Fault:
    """One kind of fault in one file. The message and column are those of its first line."""

    severity: Severity
    path: Path
    message: str
    column: int | None = None
    lines: list[int] = field(default_factory=list)

    @property
    def description(self) -> str:
        line = f", line {self.lines[0]}" if self.lines else ""
        column = f", column {self.column}" if self.column else ""
        later = self.lines[1:]
        more = f" (also line{'s' * (len(later) > 1)} {some(map(str, later))})" if later else ""
        return f"{self.path}{line}{column}: {self.message}{more}"


@dataclass(frozen=True)
class Report:
    utterances: int
    speakers: int
    faults: list[Fault]

    @property
    def valid(self) -> bool:
        return all(fault.severity is Severity.WARNING for fault in self.faults)


def validate(folder: Path) -> Report:
    """Check each table by itself, and its ids against utt2spk and segments."""
    names = layout.table_names(folder)
    tables = {name: _Table(folder / name) for name in ["utt2spk", *names, "spk2utt"]}
    utt2spk = _check_utt2spk(tables["utt2spk"])
    segments = tables.get("segments")
    recordings = _check_segments(segments, utt2spk) if segments else None
    expected = layout.expected_keys(utt2spk, recordings)
    for name in names:
        if name not in ("utt2spk", "segments"):
            _check_other(tables[name], expected[layout.key_kind(name)], segments is not None)
    _check_spk2utt(tables["spk2utt"], utt2spk)

    faults = [fault for table in tables.values() for fault in table.faults.values()]
    if "wav.scp" not in names and "feats.scp" not in names:
        faults.append(Fault(Severity.WARNING, folder, "neither wav.scp nor feats.scp is there"))
    faults.sort(key=lambda fault: list(Severity).index(fault.severity))
    return Report(len(utt2spk), len(expected["speaker"]), faults)


class _Table:
    """One file, which gathers its faults as it is read."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.faults: dict[str, Fault] = {}
        self.readable = True
        self.line: int | None = None
        self.max_line_length = textfile.MAX_LINE_LENGTH

    def note(self, severity: Severity, kind: str, remedy: str, column: int | None = None) -> None:
        """Record a fault of the line being read, or else of the file."""
        if self.path.name == "spk2utt" and severity is Severity.ERROR:
            severity = Severity.KALDI
        # Faults that differ only in what was found are one entry, however many lines have them.
        group = kind.partition(", found")[0]
        if group not in self.faults:
            message = f"{kind}; {remedy}" if remedy else kind
            self.faults[group] = Fault(severity, self.path, message, column)
        if self.line:
            self.faults[group].lines.append(self.line)

    def scan(self, check: Callable[[str, str], None]) -> Collection[str]:
        """Return the keys, having passed each row to `check`, which may raise ValueError."""
        first_lines: dict[str, int] = {}
        previous = ""
        for number, line in self._lines():
            key, value = split_line(line)
            if key < previous:
                self.note(Severity.KALDI, "ids are not sorted in byte order", f"run {_FIX}")
            previous = key
            if not key.isascii() and (key := textfile.composed(key)) != previous:
                self.note(Severity.WARNING, "an id with decomposed accents", f"run {_FIX}")
            if (first := first_lines.setdefault(key, number)) != number:
                self.note(
                    Severity.ERROR,
                    f"expected each id once, found {key} on lines {first} and {number}",
                    f"remove one, as {_FIX} does if they are the same",
                )
            try:
                check(key, value)
            except layout.NoDuration as error:
                self.note(Severity.ERROR, str(error), f"correct it, or let {_FIX} drop it")
            except ValueError as error:
                self.note(Severity.ERROR, str(error), "correct the line")
        return first_lines

    def compare(self, keys: Collection[str], expected: Collection[str], segmented: bool) -> None:
        if not (self.readable and expected):
            return
        if fault := layout.disagreement(self.path.name, keys, expected, segmented):
            self.note(Severity.ERROR, fault, f"{_FIX} keeps the utterances that all tables share")

    def _lines(self) -> Iterator[tuple[int, str]]:
        try:
            with textfile.open_text(self.path) as file:
                if file.compressed:
                    self.note(Severity.KALDI, "compressed with gzip", f"run {_FIX}")
                if not file.encoding.startswith("utf-8"):
                    self.note(Severity.KALDI, f"saved as {file.encoding.upper()}", f"run {_FIX}")
                for number, line in file.lines(self.max_line_length):
                    self.line = number
                    if number == 1 and file.encoding == "utf-8-sig":
                        line = textfile.BOM + line
                    if line[-1] != "\n" or not line[:-1].isprintable():
                        line = self._check_characters(line, file)
                    if line and not line.isspace():
                        yield number, line
                    else:
                        self.note(Severity.KALDI, "a blank line", f"run {_FIX}")
        except (UserError, OSError) as error:
            self.line, self.readable = None, False
            if isinstance(error, textfile.BinaryFile):
                self.faults.clear()
            message = describe(error).removeprefix(str(self.path)).lstrip(":, ")
            self.note(Severity.ERROR, message, "")
        self.line = None

    def _check_characters(self, line: str, file: textfile.TextFile) -> str:
        if "\r" in line:
            self.note(Severity.KALDI, "a carriage return ends the line", f"run {_FIX}")
        elif line[-1] != "\n":
            self.note(Severity.KALDI, "no newline ends the last line", f"run {_FIX}")
        if textfile.BOM in line:
            self.note(Severity.KALDI, "a byte-order mark", f"run {_FIX}")
        try:
            line = textfile.checked(line)
        except textfile.NotText as error:
            file.refuse_if_binary()
            self.note(Severity.ERROR, error.fault, error.remedy, error.column)
            return line.replace(textfile.BOM, "").encode(errors="replace").decode()
        if found := _CONTROL.search(line):
            kind = f"expected no control characters, found U+{ord(found[0]):04X}"
            self.note(Severity.KALDI, kind, "remove them", found.start() + 1)
        if found := _UNICODE_SPACE.search(line):
            code, column = f"U+{ord(found[0]):04X}", found.start() + 1
            if self.path.suffix == ".scp" and len(line[: found.start()].split()) > 1:
                kind = f"an unusual space in a path or command, found {code}"
                self.note(Severity.WARNING, kind, "check that it belongs there", column)
            else:
                kind = f"expected plain spaces, found {code}"
                self.note(Severity.KALDI, kind, f"run {_FIX}", column)
        return line


def _check_utt2spk(table: _Table) -> dict[str, str]:
    if not table.path.exists():
        table.note(
            Severity.ERROR,
            "missing",
            f"write a line `utterance speaker` for each utterance, or let {_FIX} invert spk2utt",
        )
        return {}
    utt2spk: dict[str, str] = {}
    parse = layout.value_parser("utt2spk")

    def check(utterance: str, value: str) -> None:
        try:
            utt2spk[utterance] = parse(value)
        except ValueError:
            # Count the utterance anyway, or every other table would be reported for listing it.
            utt2spk[utterance] = "".join(textfile.words(value)[:1])
            raise

    table.scan(check)
    if table.readable and not utt2spk:
        table.note(
            Severity.ERROR, "empty", "expected a line `utterance speaker` for each utterance"
        )
    if len(utt2spk) > 1 and len(set(utt2spk.values())) == 1:
        table.note(
            Severity.WARNING,
            "only one speaker",
            "if speakers are unknown, make each utterance its own speaker",
        )
    for earlier, later in pairwise(sorted(utt2spk)):
        if utt2spk[later] and utt2spk[earlier] > utt2spk[later]:
            table.note(
                Severity.KALDI,
                f"{earlier} sorts before {later}, but its speaker {utt2spk[earlier]} sorts after "
                f"{utt2spk[later]}, and Kaldi needs one order for both",
                "begin each utterance id with its speaker and a hyphen",
            )
            break
    return utt2spk


def _check_segments(table: _Table, utt2spk: Mapping[str, str]) -> set[str]:
    """Check segments, and return the recordings that they use."""
    recordings: set[str] = set()

    def check(_utterance: str, value: str) -> None:
        fields = textfile.words(value)
        recordings.update(fields[:1])
        _, end, channel = layout.segment_bounds(fields)
        if end is None or channel is not None:
            table.note(
                Severity.WARNING,
                "a channel or an end of -1",
                "Kaldi's programs take these, but its validate_data_dir.sh does not",
            )

    table.compare(table.scan(check), utt2spk, segmented=True)
    return recordings


def _check_other(table: _Table, expected: Collection[str], segmented: bool) -> None:
    name = table.path.name
    parse = layout.value_parser(name)

    def check_transcript(_utterance: str, value: str) -> None:
        for word in _RESERVED_WORDS:
            if word in value and word in value.split():
                table.note(Severity.KALDI, f"{word} is reserved for language models", "remove it")

    def check_value(_key: str, value: str) -> None:
        parse(value)
        if name == "wav.scp" and value.startswith("~"):
            table.note(Severity.KALDI, "a path begins with ~", "write the path in full")
        elif name == "spk2gender" and value not in ("m", "f"):
            table.note(Severity.KALDI, f"expected m or f, found {value!r}", "correct the line")

    keys = table.scan(check_transcript if name == "text" else check_value)
    table.compare(keys, expected, segmented)


def _check_spk2utt(table: _Table, utt2spk: Mapping[str, str]) -> None:
    if not table.path.exists():
        table.note(Severity.KALDI, "missing", f"run {_FIX}")
        return
    unseen = layout.speaker_table(utt2spk)
    table.max_line_length += sum(map(len, utt2spk)) + len(utt2spk)  # One speaker may have them all.
    wrong = []

    def check(speaker: str, utterances: str) -> None:
        if unseen.pop(speaker, None) != textfile.words(utterances):
            wrong.append(speaker)

    table.scan(check)
    if table.readable and utt2spk and (wrong or unseen):
        table.note(
            Severity.KALDI,
            f"differs from utt2spk for {some(sorted([*wrong, *unseen]))}",
            f"{_FIX} rebuilds it from utt2spk",
        )
