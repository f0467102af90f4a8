"""Manifests of JSON objects, as NeMo and Hugging Face write them."""

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from pyspeech.errors import UserError
from pyspeech.importing import columns
from pyspeech.importing.entries import Entry, LeftOut
from pyspeech.importing.settings import ImportSettings

Record = tuple[str, dict[str, Any]]
"""An object's file and place in it, and the object."""

_VALUE = re.compile(r"\S")


def is_json(text: str) -> bool:
    return bool(re.match(r'\s*(\{|\[\s*[\]{\["\d])', text))


def read_records(path: Path, text: str) -> list[Record]:
    """The objects of a file that has one on each line, or a list of them."""
    decoder, position, line = json.JSONDecoder(), 0, 1
    records: list[Record] = []
    while found := _VALUE.search(text, position):
        line += text.count("\n", position, found.start())
        try:
            value, position = decoder.raw_decode(text, found.start())
        except (ValueError, RecursionError) as error:
            fault = getattr(error, "msg", "too long or too deeply nested")
            where = max(line, getattr(error, "lineno", 0)) if text[found.start()] == "[" else line
            raise UserError(
                f"{path}, line {where}: not valid JSON ({fault}); expected an object such as "
                '{"audio_filepath": "a.wav", "text": "..."} on each line'
            ) from None
        if isinstance(value, list):
            records += [(f"{path}, item {number}", item) for number, item in enumerate(value, 1)]
        else:
            records.append((f"{path}, line {line}", value))
        line += text.count("\n", found.start(), position)
    for origin, record in records:
        if not isinstance(record, dict):
            raise UserError(f"{origin}: expected a JSON object, found {json.dumps(record)[:40]}")
    if not records:
        raise UserError(f"{path}: an empty list; expected an object for each utterance")
    return records


def read_manifest(
    path: Path, records: Sequence[Record], settings: ImportSettings, left_out: LeftOut
) -> Iterator[Entry]:
    names = list(dict.fromkeys(name for _, record in records for name in record))
    used = list(columns.find_columns(names, settings).values())
    rows = (
        (origin, {name: _cell(origin, name, record.get(name)) for name in used})
        for origin, record in records
    )
    return columns.read_rows(path, names, rows, settings, left_out)


def _cell(origin: str, name: str, value: object) -> str:
    if isinstance(value, dict) and "path" in value:  # Hugging Face's audio.
        value = value["path"]
    if isinstance(value, dict | list):
        raise UserError(f"{origin}: expected text or a number as `{name}`, found several values")
    # pandas writes NaN for a missing value, and then makes floats of the column's other numbers.
    if value is None or value != value:
        return ""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)
