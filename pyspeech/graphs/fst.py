"""Transducers as arrays, for edits to millions of arcs that OpenFst has no operation for.

They pass to and from OpenFst through its `const` file format, which is these arrays in a row.
"""

import struct
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

import kaldifst
import numpy as np

from pyspeech.errors import UserError
from pyspeech.storage import atomic

_ARC = np.dtype([("input", "<i4"), ("output", "<i4"), ("cost", "<f4"), ("target", "<i4")])
_STATE = np.dtype([("final", "<f4"), ("first", "<u4"), ("arcs", "<u4"), ("epsilons", "<u4", 2)])
# A magic number, the file's type and the arcs' type.
_CONST = b"\xd6\xfd\xb2\x7e\5\0\0\0const\x08\0\0\0standard"
_VECTOR = b"\xd6\xfd\xb2\x7e\6\0\0\0vector\x08\0\0\0standard"
# Version, flags, properties, start state, states, arcs.
_HEADER = struct.Struct("<iiQqqq")
_VERSION = 2
_EXPANDED = 1

# Source, input label, output label, cost, target.
Arc = tuple[int, int, int, float, int]


@dataclass(frozen=True, eq=False)
class Fst:
    """A weighted transducer. Label 0 is epsilon."""

    start: int
    finals: np.ndarray  # (states,) the cost of ending there, or infinity
    sources: np.ndarray  # (arcs,)
    arcs: np.ndarray  # (arcs,) records of input, output, cost and target

    @classmethod
    def of_arcs(cls, arcs: Sequence[Arc], finals: Mapping[int, float]) -> Self:
        """Make a transducer that starts in state 0."""
        table = np.array(arcs, [("source", "<i4"), *_ARC.descr])
        last = max(table["source"].max(initial=0), table["target"].max(initial=0), *finals)
        costs = np.full(last + 1, np.inf, np.float32)
        costs[list(finals)] = list(finals.values())
        return cls(0, costs, table["source"], table[list(_ARC.names or ())].astype(_ARC))

    @classmethod
    def of_openfst(cls, fst: kaldifst.StdFst) -> Self:
        with _scratch() as path:
            bare = kaldifst.StdVectorFst(fst)
            bare.input_symbols = bare.output_symbols = None
            if not kaldifst.StdConstFst(bare).write(str(path)):
                raise UserError(f"{path}: cannot write the graph; set TMPDIR to a disk with room")
            return cls.read(path)

    @classmethod
    def read(cls, path: Path) -> Self:
        """Read an OpenFst file of type `const` or `vector`."""
        data = path.read_bytes()
        damaged = UserError(f"{path}: the graph is damaged or cut short; build it again")
        if not data.startswith((_CONST, _VECTOR)):
            raise UserError(f"{path}: not an OpenFst graph of type const or vector, standard arcs")
        offset = len(_CONST) + _HEADER.size
        if len(data) < offset:
            raise damaged
        _, flags, _, start, states, arcs = _HEADER.unpack_from(data, len(_CONST))
        if data.startswith(_VECTOR) or flags:  # Flags announce symbol tables or padding.
            fst = kaldifst.StdFst.read(str(path))
            if fst is None:
                raise damaged
            return cls.of_openfst(fst)
        middle = offset + states * _STATE.itemsize
        if min(states, arcs) < 0 or len(data) != middle + arcs * _ARC.itemsize:
            raise damaged
        table = np.frombuffer(data, _STATE, states, offset)
        records = np.frombuffer(data, _ARC, arcs, middle).copy()
        if table["arcs"].sum() != arcs or not start < states:
            raise damaged
        if (records["target"].astype(np.uint32) >= states).any() or (records["input"] < 0).any():
            raise damaged
        sources = np.arange(states, dtype=np.int32).repeat(table["arcs"])
        return cls(start, table["final"].copy(), sources, records)

    def write(self, path: Path) -> None:
        table = np.zeros(len(self.finals), _STATE)
        table["final"] = self.finals
        table["arcs"] = np.bincount(self.sources, minlength=len(table))
        table["first"] = table["arcs"].cumsum() - table["arcs"]
        for column, side in enumerate(("input", "output")):
            silent = self.sources[self.arcs[side] == 0]
            table["epsilons"][:, column] = np.bincount(silent, minlength=len(table))
        header = _HEADER.pack(_VERSION, 0, _EXPANDED, self.start, len(table), len(self.arcs))
        with atomic.writing(path) as stream:
            stream.write(_CONST + header)
            stream.write(table.data)
            stream.write(self.arcs[np.argsort(self.sources, kind="stable")].data)

    def to_openfst(self) -> kaldifst.StdConstFst:
        with _scratch() as path:
            self.write(path)
            return kaldifst.StdConstFst.read(str(path))

    def connected(self) -> "Fst | None":
        """Keep what lies on a path from the start to an end, or give None if there is none."""
        fst = kaldifst.StdVectorFst(self.to_openfst())
        kaldifst.connect(fst)
        return Fst.of_openfst(fst) if fst.num_states else None

    def with_self_loops(self) -> "Fst":
        """Let every input label repeat, by a loop on the state that its arc enters.

        A state that several labels enter gets a new state in front of it for each, which holds
        the loop and goes on by an epsilon.
        """
        arcs = self.arcs.copy()
        count = len(self.finals)
        width = int(arcs["input"].max(initial=0)) + 1
        entries, entry_of_arc = np.unique(
            arcs["target"].astype(np.int64) * width + arcs["input"], return_inverse=True
        )
        states, labels = np.divmod(entries, width)
        shared = (np.bincount(states)[states] > 1) | (states == self.start)
        split = shared & (labels > 0)
        holders = np.where(split, count + split.cumsum() - 1, states)
        arcs["target"] = holders[entry_of_arc]
        loops = np.zeros(np.count_nonzero(labels), _ARC)
        loops["input"], loops["target"] = labels[labels > 0], holders[labels > 0]
        exits = np.zeros(np.count_nonzero(split), _ARC)
        exits["target"] = states[split]
        return Fst(
            self.start,
            np.pad(self.finals, (0, len(exits)), constant_values=np.inf),
            np.concatenate([self.sources, loops["target"], holders[split]]),
            np.concatenate([arcs, loops, exits]),
        )


class Builder:
    """Makes a transducer, many states and arcs at a time."""

    def __init__(self) -> None:
        self._states = 0
        self._sources: list[np.ndarray] = []
        self._arcs: list[np.ndarray] = []

    def add_states(self, count: int) -> np.ndarray:
        self._states += count
        return np.arange(self._states - count, self._states, dtype=np.int32)

    def add_arcs(
        self, sources: np.ndarray, targets: np.ndarray, **fields: np.ndarray | int
    ) -> None:
        """`fields` are `input`, `output` and `cost`, for each arc or for all. By default, 0."""
        arcs = np.zeros(len(sources), _ARC)
        for name, values in {"target": targets, **fields}.items():
            arcs[name] = values
        self._sources.append(sources.astype(np.int32))
        self._arcs.append(arcs)

    def finish(self, start: int, ends: np.ndarray, costs: np.ndarray) -> Fst:
        finals = np.full(self._states, np.inf, np.float32)
        finals[ends] = costs
        return Fst(int(start), finals, np.concatenate(self._sources), np.concatenate(self._arcs))


@contextmanager
def _scratch() -> Iterator[Path]:
    with TemporaryDirectory(prefix="pyspeech-") as folder:
        yield Path(folder, "graph.fst")
