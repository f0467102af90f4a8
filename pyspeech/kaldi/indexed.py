"""Tables that stay on disk, for sets of millions of utterances."""

import os
import weakref
from array import array
from bisect import bisect_left
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from pyspeech.errors import UserError


class IndexedTable(Mapping[str, str]):
    """A table that a stage wrote, and so is well formed. Its index takes 24 bytes per line.

    A look-up reads its line by offset, so threads and forked processes may share the table.
    """

    def __init__(self, path: Path) -> None:
        try:
            self._file = os.open(path, os.O_RDONLY)
        except OSError as error:
            raise UserError(f"{path}: {error.strerror}") from None
        weakref.finalize(self, os.close, self._file)
        hashes, self._edges = array("q"), array("q", [0])
        with open(self._file, "rb", closefd=False) as lines:
            for line in lines:
                hashes.append(hash(_fields(line)[0]))
                self._edges.append(self._edges[-1] + len(line))
        order = np.argsort(hashes)
        self._rows, self._hashes = order.data, np.asarray(hashes)[order].data

    def _row(self, number: int) -> tuple[str, str]:
        start, end = self._edges[number : number + 2]
        key, value = _fields(os.pread(self._file, end - start, start))
        return key.decode(errors="surrogateescape"), value.decode(errors="surrogateescape")

    def __getitem__(self, key: str) -> str:
        wanted = hash(key.encode())
        place = bisect_left(self._hashes, wanted)
        while place < len(self._hashes) and self._hashes[place] == wanted:
            found, value = self._row(self._rows[place])
            if found == key:
                return value
            place += 1
        raise KeyError(key)

    def __iter__(self) -> Iterator[str]:
        return (self._row(number)[0] for number in range(len(self)))

    def __len__(self) -> int:
        return len(self._rows)


def _fields(line: bytes) -> tuple[bytes, bytes]:
    key, value, *_ = *line.split(None, 1), b"", b""
    return key, value.strip()
