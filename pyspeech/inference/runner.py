"""A network on a stream of inputs: in batches by length, in bounded memory, without torch."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from pyspeech.data.inputs import Matrix
from pyspeech.errors import UserError

CPU_BATCH_FRAMES = 1500
"""The most padded frames in a batch on a CPU. Beyond 2,000, a TDNN is slower than unbatched."""
GPU_BATCH_FRAMES = 10_000
"""The same on a GPU. No GPU has been timed."""
# Inputs are sorted by length within a pool of so many batches, whose outputs are held together.
_POOL_BATCHES = 8
# An input joins a batch if it is at least this share of the longest there.
_LEAST_FILLED = 0.8

Key = TypeVar("Key")
Lengths = NDArray[np.int64]
Outputs = Mapping[str, Matrix]
"""A network's outputs by name, each (frames, width) for one input or (batch, frames, width)."""

NO_INPUT: Matrix = np.empty((0, 0), np.float32)
"""It keeps a place in a stream, and gets no outputs."""


class OutOfMemory(UserError):
    """A session's device had too little memory for a batch."""


class Session(Protocol):
    """A network that is ready to run, whatever library runs it."""

    @property
    def on_cpu(self) -> bool: ...

    def __call__(self, inputs: Matrix, lengths: Lengths) -> tuple[Outputs, Lengths]:
        """From padded (batch, frames, features) to padded outputs, and their real lengths."""
        ...


class Window(NamedTuple):
    """The frames of an input that the network reads, and the frames of its output that are kept."""

    inputs: slice = slice(None)
    outputs: slice = slice(None)


@dataclass(frozen=True)
class Windows:
    """How a long input is cut. All sizes count frames of input.

    If `context` covers the encoder's receptive field, the result is that of the whole input.
    """

    length: int
    context: int
    subsampling: int
    """The encoder's. Windows begin at multiples of it, so that it takes the same frames."""
    frames_per_output: int

    def cut(self, frames: int) -> Iterator[Window]:
        length, context = (n + -n % self.subsampling for n in (self.length, self.context))
        for start in range(0, frames, length):
            before = min(start, context)
            kept = (n // self.frames_per_output for n in (before, before + length))
            yield Window(slice(start - before, start + length + context), slice(*kept))


class Runner:
    def __init__(self, session: Session, windows: Windows | None = None) -> None:
        """Without `windows`, each input goes through the network whole."""
        self.session, self.windows = session, windows
        self.batch_frames = CPU_BATCH_FRAMES if session.on_cpu else GPU_BATCH_FRAMES
        """An input or window that is longer than this makes a batch alone."""

    def run(self, inputs: Iterable[tuple[Key, Matrix]]) -> Iterator[tuple[Key, Outputs]]:
        """Give the outputs for each (frames, features) input, in the order of the inputs."""
        for pool in _pools(inputs, _POOL_BATCHES * self.batch_frames):
            found = self._run_pool([matrix for _, matrix in pool])[::-1]
            for key, _ in pool:
                yield key, _joined(found.pop())

    def _run_pool(self, inputs: Sequence[Matrix]) -> list[list[Outputs]]:
        """The outputs for each window of each input."""
        cuts = [(n, window) for n, matrix in enumerate(inputs) for window in self._cut(len(matrix))]
        rows = [inputs[n][window.inputs] for n, window in cuts]
        kept: dict[int, Outputs] = {}
        for batch, outputs, lengths in self._run_batches(rows, range(len(rows))):
            for place, row in enumerate(batch):
                real, inner = slice(lengths[place]), cuts[row][1].outputs
                kept[row] = {name: values[place, real][inner] for name, values in outputs.items()}
        found: list[list[Outputs]] = [[] for _ in inputs]
        for row, (n, _) in enumerate(cuts):
            found[n].append(kept[row])
        return found

    def _run_batches(
        self, rows: Sequence[Matrix], chosen: Sequence[int]
    ) -> Iterator[tuple[list[int], Outputs, Lengths]]:
        """If a batch does not fit into memory, it and all later ones are made half as large."""
        waiting = batches_by_length([len(rows[row]) for row in chosen], self.batch_frames)
        for number, places in enumerate(waiting):
            batch = [chosen[place] for place in places]
            try:
                outputs, lengths = self.session(*pad([rows[row] for row in batch]))
            except OutOfMemory:
                if len(batch) == 1:
                    raise
            else:
                yield batch, outputs, lengths
                continue
            # Outside the handler, whose traceback holds on to the failed batch's tensors.
            self.batch_frames = len(batch) * len(rows[batch[0]]) // 2
            left = [chosen[place] for places in waiting[number:] for place in places]
            yield from self._run_batches(rows, left)
            return

    def _cut(self, frames: int) -> Iterable[Window]:
        if self.windows:
            return self.windows.cut(frames)
        return [Window()] if frames else []


def _pools(inputs: Iterable[tuple[Key, Matrix]], size: int) -> Iterator[list[tuple[Key, Matrix]]]:
    """Runs of inputs with about `size` frames. Those before a faulty input are not lost."""
    pool: list[tuple[Key, Matrix]] = []
    frames = 0
    try:
        for key, matrix in inputs:
            pool.append((key, matrix))
            if (frames := frames + max(len(matrix), 1)) >= size:
                yield pool
                pool, frames = [], 0
    except Exception:
        yield pool
        raise
    yield pool


def batches_by_length(lengths: Sequence[int], budget: int) -> list[list[int]]:
    """Group the places of these lengths, longest first, within a budget of padded frames."""
    batches: list[list[int]] = []
    for place in sorted(range(len(lengths)), key=lambda place: -lengths[place]):
        longest = lengths[batches[-1][0]] if batches else np.inf
        if lengths[place] >= _LEAST_FILLED * longest and (len(batches[-1]) + 1) * longest <= budget:
            batches[-1].append(place)
        else:
            batches.append([place])
    return batches


def pad(matrices: Sequence[Matrix]) -> tuple[Matrix, Lengths]:
    """Join (frames, features) matrices into (batch, frames, features), and give their lengths."""
    lengths = [len(matrix) for matrix in matrices]
    batch = np.zeros((len(matrices), max(lengths), matrices[0].shape[1]), np.float32)
    if min(lengths) == max(lengths):  # as single frames are, where a loop would be felt
        np.concatenate(matrices, out=batch.reshape(-1, batch.shape[2]))
    else:
        for row, matrix in enumerate(matrices):
            batch[row, : len(matrix)] = matrix
    return batch, np.array(lengths, np.int64)


def _joined(windows: Sequence[Outputs]) -> Outputs:
    if len(windows) < 2:
        return windows[0] if windows else {}
    return {name: np.concatenate([each[name] for each in windows]) for name in windows[0]}
