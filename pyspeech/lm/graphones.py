"""Alignment of letters with phones, by EM.

A graphone is one letter with the phones that it stands for, which may be none. An entry's
probability is a sum over the ways to cut it into graphones, of the product of theirs.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import count
from math import ceil

import numpy as np

Graphone = tuple[str, tuple[str, ...]]
Entry = tuple[str, tuple[str, ...]]

MAX_PHONES_PER_LETTER = 8
_ITERATIONS = 8
_BATCH = 2048


def align(entries: Sequence[Entry]) -> tuple[list[Graphone], list[list[int]]]:
    """Give the graphones, and for each entry of letters and phones the ids of its likeliest ones.

    A letter may have twice the mean number of phones, and at least two. Entries that need more,
    as abbreviations do, are left out. The others come in no particular order.
    """
    mean = sum(len(phones) for _, phones in entries) / sum(len(word) for word, _ in entries)
    widest = min(max(2, ceil(2 * mean)), MAX_PHONES_PER_LETTER)
    usable = [entry for entry in entries if len(entry[1]) <= widest * len(entry[0])]
    if not usable:
        return [], []
    graphones, lattices = _lattices(usable, widest)
    # At first only the number of phones counts, so that a few entries still line up evenly.
    probabilities = np.array([0.2 ** abs(len(phones) - mean) for _, phones in graphones])
    for _ in range(_ITERATIONS):
        counts = np.zeros(len(graphones))
        for ids, lattice in lattices:
            posteriors = _posteriors(probabilities[ids][lattice])
            counts[ids] += np.bincount(lattice.ravel(), posteriors.ravel(), len(ids))
        probabilities = np.maximum(counts / counts.sum(), 1e-7 / len(usable))
    paths = (
        ids[_best_paths(lattice, np.log(probabilities[ids])[lattice])] for ids, lattice in lattices
    )
    return graphones, [path for batch in paths for path in batch.tolist()]


def _lattices(
    entries: Sequence[Entry], widest: int
) -> tuple[list[Graphone], list[tuple[np.ndarray, np.ndarray]]]:
    """Give all possible graphones, and for each batch the ids of its own, and its lattice.

    A lattice is (letters, widest + 1, phones + 1, entries): which of the batch's graphones has
    that letter and that many phones, from that phone on.
    """
    letters: dict[str, int] = defaultdict(count().__next__)
    chunks: dict[tuple[str, ...], int] = defaultdict(count().__next__)
    numbers: dict[int, int] = defaultdict(count().__next__)
    lattices = []
    for batch in _batches(entries):
        spelled = np.array([[letters[letter] for letter in word] for word, _ in batch]).T
        spans = [
            slice(first, first + width)
            for width in range(widest + 1)
            for first in range(len(batch[0][1]) + 1)
        ]
        # A span past the end is cut short, and no path uses it.
        sounded = np.array([[chunks[phones[span]] for _, phones in batch] for span in spans])
        own_chunks, sounded = np.unique(sounded, return_inverse=True)
        pairs = spelled[:, None, None] * len(own_chunks) + sounded.reshape(
            widest + 1, -1, len(batch)
        )
        own, lattice = np.unique(pairs, return_inverse=True)
        keys = own // len(own_chunks) << 32 | own_chunks[own % len(own_chunks)]
        ids = np.fromiter(map(numbers.__getitem__, keys.tolist()), int)
        lattices.append((ids, lattice.reshape(pairs.shape).astype(np.int32)))
    letter_of, chunk_of = list(letters), list(chunks)
    return [(letter_of[key >> 32], chunk_of[key & 0xFFFFFFFF]) for key in numbers], lattices


def _batches(entries: Sequence[Entry]) -> Iterator[list[Entry]]:
    """Group entries that have as many letters, and as many phones."""
    groups = defaultdict(list)
    for word, phones in entries:
        groups[len(word), len(phones)].append((word, phones))
    for group in groups.values():
        for first in range(0, len(group), _BATCH):
            yield group[first : first + _BATCH]


def _posteriors(weights: np.ndarray) -> np.ndarray:
    """The forward-backward algorithm, on the probabilities of a lattice's arcs."""
    letters, widths, places, entries = weights.shape
    forward, backward = np.zeros((2, letters + 1, places, entries))
    forward[0, 0] = backward[-1, -1] = 1
    steps = [(letter, width) for letter in range(letters) for width in range(min(widths, places))]
    for letter, width in steps:
        sources = slice(places - width)
        forward[letter + 1, width:] += forward[letter, sources] * weights[letter, width, sources]
    posteriors = np.zeros_like(weights)
    for letter, width in reversed(steps):
        sources = slice(places - width)
        onward = weights[letter, width, sources] * backward[letter + 1, width:]
        backward[letter, sources] += onward
        posteriors[letter, width, sources] = forward[letter, sources] * onward
    posteriors /= np.maximum(forward[-1, -1], np.finfo(float).tiny)
    return posteriors


def _best_paths(lattice: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Give the (entries, letters) graphones on the Viterbi paths."""
    letters, widths, places, entries = lattice.shape
    best = np.full((places, entries), -np.inf)
    best[0] = 0
    choices = []
    for letter in range(letters):
        ways = np.full((widths, places, entries), -np.inf)
        for width in range(min(widths, places)):
            ways[width, width:] = (best + scores[letter, width])[: places - width]
        # Rounded, so that every doubled letter breaks its tie the same way.
        choices.append(ways.round(6).argmax(axis=0))
        best = ways.max(axis=0)
    paths = np.zeros((entries, letters), int)
    place, entry = np.full(entries, places - 1), np.arange(entries)
    for letter in reversed(range(letters)):
        taken = choices[letter][place, entry]
        place = place - taken
        paths[:, letter] = lattice[letter, taken, place, entry]
    return paths
