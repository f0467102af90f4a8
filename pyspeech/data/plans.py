"""Batch plans: which examples each step trains on.

A plan is a pure function of the items' lengths and a `Draw`. It lists global steps, and a rank
takes its share of each, so the data and their order are the same on any number of processes.
"""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

Integers = NDArray[np.int64]

# Keep apart the random streams that one seed gives.
_SUBSET, _ORDER = 1, 2


@dataclass(frozen=True)
class Examples:
    """Stretches of a data set's items, such as chunks of utterances. Arrays of one length."""

    items: Integers
    starts: Integers
    lengths: Integers
    seeds: Integers
    """For whatever is random about an example, such as its masks."""

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, which: slice | Integers) -> "Examples":
        return Examples(
            self.items[which], self.starts[which], self.lengths[which], self.seeds[which]
        )

    def __add__(self, other: "Examples") -> "Examples":
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return Examples(*(np.concatenate(pair) for pair in pairs))

    def share(self, rank: int, ranks: int) -> "Examples":
        """One rank's part. Parts differ by at most one example, and may be empty."""
        return self[len(self) * rank // ranks : len(self) * (rank + 1) // ranks]

    def under(self, budget: int) -> list["Examples"]:
        """Cut into micro-batches that stay within `budget` once padded."""
        if not len(self):
            return []
        size = max(1, budget // int(self.lengths.max()))
        parts = -(-len(self) // size)
        return [self.share(part, parts) for part in range(parts)]


@dataclass(frozen=True)
class Draw:
    """All that decides an iteration's data."""

    seed: int
    iteration: int
    batch_size: int
    data_fraction: float = 1.0
    subset: int = 0
    """Iterations with the same number and fraction train on the same items."""
    passes: int = 1
    steps: int | None = None
    """A fixed number of steps, in place of whole passes."""


@dataclass(frozen=True)
class Steps:
    """A known number of steps, made as they are needed."""

    count: int
    examples: Iterator[Examples]


class Plan(Protocol):
    def one_pass(self, items: Integers, batch_size: int, random: np.random.Generator) -> Steps:
        """Plan one pass over `items`, in an order of its own."""
        ...


def plan_iteration(plan: Plan, size: int, draw: Draw) -> Steps:
    """Plan an iteration over a random share of a data set with `size` items."""
    shuffled = np.random.default_rng([draw.seed, _SUBSET, draw.subset]).permutation(size)
    items = np.sort(shuffled[: max(1, round(size * draw.data_fraction))])
    passes = (
        plan.one_pass(
            items,
            draw.batch_size,
            np.random.default_rng([draw.seed, _ORDER, draw.iteration, number]),
        )
        for number in itertools.count()
    )
    chosen: Iterable[Steps] = passes
    count = draw.steps
    if count is None:
        chosen = list(itertools.islice(passes, draw.passes))
        count = sum(steps.count for steps in chosen)
    examples = itertools.chain.from_iterable(steps.examples for steps in chosen)
    return Steps(count, itertools.islice(examples, count))


@dataclass(frozen=True)
class ShuffledChunks:
    """Chunks of a fixed length, shuffled within a buffer of items.

    With a chunk length of 1, a pass gives every frame exactly once. Longer chunks lie at random
    places, spread evenly over their item, and cover it once on average.
    """

    lengths: Integers
    chunk: int
    buffer: int
    """The frames in a buffer. It bounds what a reader must hold in memory."""

    def one_pass(self, items: Integers, batch_size: int, random: np.random.Generator) -> Steps:
        items = random.permutation(items)
        lengths = self.lengths[items]
        chunks = np.maximum(
            1, (lengths + random.integers(self.chunk, size=len(items))) // self.chunk
        )
        # A short last step would be the noisiest, just before validation: it joins the one before.
        count = max(1, int(chunks.sum()) // batch_size)
        edges = np.flatnonzero(np.diff((np.cumsum(lengths) - lengths) // self.buffer)) + 1
        parts = zip(np.split(items, edges), np.split(chunks, edges), strict=True)
        buffers = (self._shuffle(*part, random) for part in parts)
        return Steps(count, _cut(buffers, batch_size, count))

    def _shuffle(self, items: Integers, chunks: Integers, random: np.random.Generator) -> Examples:
        owners = np.repeat(items, chunks)
        places = np.arange(len(owners)) - np.repeat(np.cumsum(chunks) - chunks, chunks)
        lengths = np.minimum(self.lengths[owners], self.chunk)
        room = self.lengths[owners] - lengths + 1
        starts = (places * room + random.integers(room)) // np.repeat(chunks, chunks)
        seeds = random.integers(2**62, size=len(owners))
        return Examples(owners, starts, lengths, seeds)[random.permutation(len(owners))]


def _cut(buffers: Iterator[Examples], batch_size: int, count: int) -> Iterator[Examples]:
    """Cut a stream into `count` steps, of which the last takes all that remains."""
    waiting = next(buffers)
    for _ in range(count - 1):
        while len(waiting) < batch_size:
            waiting += next(buffers)
        yield waiting[:batch_size]
        waiting = waiting[batch_size:]
    yield sum(buffers, waiting)


def every_frame_once(lengths: Sequence[int] | Integers, budget: int) -> list[Examples]:
    """Batches for validation, of like lengths and within `budget` once padded.

    An item longer than the budget comes in pieces.
    """
    pieces = sorted(
        (min(budget, length - start), item, start)
        for item, length in enumerate(lengths)
        for start in range(0, length, budget)
    )
    sizes, items, starts = np.array(pieces[::-1], dtype=np.int64).reshape(-1, 3).T
    waiting = Examples(items, starts, sizes, np.zeros_like(items))
    batches = []
    while len(waiting):
        size = budget // int(waiting.lengths[0])
        batches.append(waiting[:size])
        waiting = waiting[size:]
    return batches
