"""Batch plans: which examples each step trains on.

A plan is a pure function of the items' lengths and a `Sampling`. It lists global steps, and a rank
takes its share of each, so the data and their order are the same on any number of processes.
"""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal, Protocol, Self

import numpy as np
from numpy.typing import NDArray

Integers = NDArray[np.int64]

# These separate the random streams that are derived from one seed.
_SUBSET, _ORDER = 1, 2
_LENGTH_JITTER = 1.15


@dataclass(frozen=True)
class Examples:
    """Segments of a data set's items, such as chunks of utterances, as parallel arrays."""

    items: Integers
    starts: Integers
    lengths: Integers
    seeds: Integers
    """A seed for each example's random choices, such as its SpecAugment masks."""

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, which: slice | Integers) -> Self:
        return replace(
            self,
            items=self.items[which],
            starts=self.starts[which],
            lengths=self.lengths[which],
            seeds=self.seeds[which],
        )

    def __add__(self, other: "Examples") -> "Examples":
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return Examples(*(np.concatenate(pair) for pair in pairs))

    @property
    def group(self) -> int:
        """How many consecutive examples a loss compares, and so must stay in one batch."""
        return 1

    def share(self, rank: int, ranks: int) -> Self:
        """One rank's part. Parts differ by at most one group, and may be empty."""
        if ranks == 1:
            return self
        groups = len(self) // self.group
        first, last = groups * rank // ranks, groups * (rank + 1) // ranks
        return self[first * self.group : last * self.group]

    def micro_batches(self, budget: int) -> list[Self]:
        """Split into micro-batches within `budget` once padded, but of at least one group."""
        if not len(self):
            return []
        size = max(1, budget // int(self.lengths.max()) // self.group) * self.group
        parts = -(-len(self) // size)
        return [self.share(part, parts) for part in range(parts)]


@dataclass(frozen=True)
class Sampling:
    """Everything that determines which examples an iteration samples."""

    seed: int
    iteration: int
    batch_size: int
    data_fraction: float = 1.0
    subset: int = 0
    """Identifies the random subset: with equal `data_fraction`, equal ids give the same items."""
    passes: int = 1
    steps: int | None = None
    """A fixed number of steps, in place of whole passes."""
    max_passes: int | None = None
    """With `steps`: take fewer steps if they would make more passes than this."""


@dataclass(frozen=True)
class Steps:
    """A known number of steps, whose examples are generated lazily."""

    count: int
    examples: Iterator[Examples]


class Plan(Protocol):
    def one_pass(self, items: Integers, sampling: Sampling, random: np.random.Generator) -> Steps:
        """Plan one pass over `items`, in an order that the plan chooses."""
        ...


def plan_iteration(plan: Plan, size: int, sampling: Sampling) -> Steps:
    """Plan an iteration over a random subset of a data set with `size` items."""
    shuffled = np.random.default_rng([sampling.seed, _SUBSET, sampling.subset]).permutation(size)
    items = np.sort(shuffled[: max(1, round(size * sampling.data_fraction))])
    passes = (
        plan.one_pass(
            items,
            sampling,
            np.random.default_rng([sampling.seed, _ORDER, sampling.iteration, number]),
        )
        for number in itertools.count()
    )
    chosen: Iterable[Steps] = passes
    count = sampling.steps
    if count is None:
        chosen = list(itertools.islice(passes, sampling.passes))
        count = sum(steps.count for steps in chosen)
    elif sampling.max_passes:
        begun: list[Steps] = []
        while len(begun) < sampling.max_passes and sum(steps.count for steps in begun) < count:
            begun.append(next(passes))
        chosen, count = begun, min(count, sum(steps.count for steps in begun))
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

    def one_pass(self, items: Integers, sampling: Sampling, random: np.random.Generator) -> Steps:
        items = random.permutation(items)
        lengths = self.lengths[items]
        chunks = np.maximum(
            1, (lengths + random.integers(self.chunk, size=len(items))) // self.chunk
        )
        # A short last step would be the noisiest, just before validation, so it is merged into the
        # previous one.
        count = max(1, int(chunks.sum()) // sampling.batch_size)
        edges = np.flatnonzero(np.diff((np.cumsum(lengths) - lengths) // self.buffer)) + 1
        parts = zip(np.split(items, edges), np.split(chunks, edges), strict=True)
        if self.chunk == 1:
            frames = _shuffled_frames(parts, sampling.batch_size, random)
            return Steps(count, _cut(frames, sampling.batch_size, count, _grouped_by_item))
        buffers = (self._shuffle(*part, random) for part in parts)
        return Steps(count, _cut(buffers, sampling.batch_size, count))

    def _shuffle(self, items: Integers, chunks: Integers, random: np.random.Generator) -> Examples:
        owners, places = np.repeat(items, chunks), _places(chunks)
        lengths = np.minimum(self.lengths[owners], self.chunk)
        room = self.lengths[owners] - lengths + 1
        starts = (places * room + random.integers(room)) // np.repeat(chunks, chunks)
        seeds = random.integers(2**62, size=len(owners))
        return Examples(owners, starts, lengths, seeds)[random.permutation(len(owners))]


def _places(counts: Integers) -> Integers:
    """0, 1, ... up to each count in turn."""
    return np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)


def _shuffled_frames(
    buffers: Iterable[tuple[Integers, Integers]], batch_size: int, random: np.random.Generator
) -> Iterator[Examples]:
    """Each buffer's frames, with the steps that lie wholly within it `_grouped_by_item`."""
    earlier = 0
    for items, lengths in buffers:
        # A single frame has no room to move, but stored runs resume on a stream with this draw.
        random.integers(np.repeat(lengths, lengths))
        size = int(lengths.sum())
        seeds, order = random.integers(2**62, size=size), random.permutation(size)
        rest = order[-earlier % batch_size :]
        steps = rest[: len(rest) // batch_size * batch_size].reshape(-1, batch_size)
        keys = _hashed(items).repeat(lengths)[steps]
        steps[:] = np.take_along_axis(steps, np.argsort(keys, kind="stable"), axis=1)
        owners, starts = items.repeat(lengths)[order], _places(lengths)[order]
        yield Examples(owners, starts, np.ones(size, np.int64), seeds[order])
        earlier += size


def _grouped_by_item(step: Examples) -> Examples:
    """Order a step by a hash of its items, which does not change its mean gradient.

    A rank's shares then keep to the same few items of a buffer, and it need not read the others.
    """
    return step[np.argsort(_hashed(step.items), kind="stable")]


def _hashed(items: Integers) -> NDArray[np.uint16]:
    """Fibonacci hashing to 16 bits, which numpy sorts in linear time."""
    return (items * 40503).astype(np.uint16)


def _cut(
    buffers: Iterator[Examples],
    batch_size: int,
    count: int,
    arrange: Callable[[Examples], Examples] = lambda step: step,
) -> Iterator[Examples]:
    """Cut a stream into `count` steps, of which the last takes all that remains.

    `arrange` is applied to the last step, and to those that span buffers.
    """
    buffer, first = next(buffers), 0
    for _ in range(count - 1):
        step, first = buffer[first : first + batch_size], first + batch_size
        if len(step) < batch_size:
            while (first := batch_size - len(step)) > len(buffer := next(buffers)):
                step += buffer
            step = arrange(step + buffer[:first])
        yield step
    yield arrange(sum(buffers, buffer[first:]))


@dataclass(frozen=True)
class LengthBuckets:
    """Batches of whole items of similar length, limited in items or in padded frames."""

    lengths: Integers
    unit: Literal["frames", "utterances"] = "frames"
    sorted_iterations: int = 0
    """The number of initial iterations sorted from short to long. Later ones are shuffled."""

    def one_pass(self, items: Integers, sampling: Sampling, random: np.random.Generator) -> Steps:
        in_order = sampling.iteration <= self.sorted_iterations
        # Jittering the lengths varies the batches between passes, at the cost of a little padding.
        jitter = 1.0 if in_order else random.uniform(1, _LENGTH_JITTER, len(items))
        items = items[np.argsort(self.lengths[items] * jitter, kind="stable")]
        seeds = random.integers(2**62, size=len(items))
        examples = Examples(items, np.zeros_like(items), self.lengths[items], seeds)
        costs = examples.lengths.tolist() if self.unit == "frames" else [1] * len(items)
        edges, longest = [0], 0
        for place, cost in enumerate(costs):
            longest = max(longest, cost)
            if place > edges[-1] and (place + 1 - edges[-1]) * longest > sampling.batch_size:
                edges.append(place)
                longest = cost
        edges.append(len(items))
        order = range(len(edges) - 1) if in_order else random.permutation(len(edges) - 1).tolist()
        return Steps(len(order), (examples[edges[step] : edges[step + 1]] for step in order))


def validation_batches(
    lengths: Sequence[int] | Integers, budget: int, divisible: bool = True
) -> list[Examples]:
    """Batches that cover every frame once, sorted by length and within `budget` once padded.

    An item longer than the budget is split if it is divisible, and otherwise forms its own batch.
    """
    most = budget if divisible else max(lengths)
    pieces = sorted(
        (min(most, length - start), item, start)
        for item, length in enumerate(lengths)
        for start in range(0, length, most)
    )
    sizes, items, starts = np.array(pieces[::-1], dtype=np.int64).reshape(-1, 3).T
    waiting = Examples(items, starts, sizes, np.zeros_like(items))
    batches = []
    while len(waiting):
        size = max(1, budget // int(waiting.lengths[0]))
        batches.append(waiting[:size])
        waiting = waiting[size:]
    return batches
