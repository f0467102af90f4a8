"""Precision, recall and F-measure of detected events, by count and by time, in percent."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Literal, NamedTuple

from pyspeech.kaldi.ctm import TimedWord

Average = Literal["pooled", "mean"]

# Times are decimal fractions, so one that lies exactly on a collar's edge may round either way.
_ROUNDING = 1e-6


class Rates(NamedTuple):
    precision: float
    recall: float
    f_measure: float


class Counts(NamedTuple):
    hits: int
    false_alarms: int
    misses: int

    @property
    def rates(self) -> Rates:
        """Each is 0 where it is undefined."""
        detected, true = self.hits + self.false_alarms, self.hits + self.misses
        if not self.hits:
            return Rates(0.0, 0.0, 0.0)
        return Rates(*(100 * self.hits / n for n in (detected, true, (detected + true) / 2)))


@dataclass(frozen=True)
class Score:
    classes: Mapping[str, Counts]

    @property
    def pooled(self) -> Counts:
        return Counts(*map(sum, zip(*self.classes.values(), strict=True)))

    def rates(self, average: Average) -> Rates:
        """Those of the pooled counts, or their means over the classes that occur on either side."""
        occurring = [counts.rates for counts in self.classes.values() if any(counts)]
        if average == "pooled" or not occurring:
            return self.pooled.rates
        return Rates(*map(fmean, zip(*occurring, strict=True)))

    def table(self, title: str) -> str:
        """A line for each class, and one for each kind of average."""
        width = max(map(len, (title, "pooled", *self.classes)))

        def line(name: str, counts: Iterable[object], rates: Iterable[object]) -> str:
            return name.ljust(width) + "".join(f"{cell!s:>10}" for cell in (*counts, *rates)) + "\n"

        rows: list[tuple[str, Iterable[object], Rates]] = [
            *((name, counts, counts.rates) for name, counts in self.classes.items()),
            ("pooled", self.pooled, self.rates("pooled")),
            ("mean", ("", "", ""), self.rates("mean")),
        ]
        return line(title, ("hits", "false", "missed"), ("precision", "recall", "F")) + "".join(
            line(name, counts, (f"{rate:.2f}" for rate in rates)) for name, counts, rates in rows
        )


def by_count(classes: Sequence[str], pairs: Iterable[tuple[Sequence[str], Sequence[str]]]) -> Score:
    """Score each utterance's (reference, detected) words by how many it has of each class."""
    hits, true, detected = Counter[str](), Counter[str](), Counter[str]()
    for reference, found in pairs:
        hits.update(Counter(reference) & Counter(found))
        true.update(reference)
        detected.update(found)
    return _score(classes, hits, true, detected)


def by_time(
    classes: Sequence[str],
    pairs: Iterable[tuple[Sequence[TimedWord], Sequence[TimedWord]]],
    collar: float,
) -> Score:
    """Score each utterance's (reference, detected) events by their times.

    A detection hits a reference of its class if its middle lies within it, or within `collar`
    seconds of it. They are matched one to one, so as to give the most hits.
    """
    hits, true, detected = Counter[str](), Counter[str](), Counter[str]()
    for reference, found in pairs:
        for name in classes:
            intervals = [event for event in reference if event.word == name]
            middles = [(event.start + event.end) / 2 for event in found if event.word == name]
            hits[name] += _most_matches(intervals, middles, collar + _ROUNDING)
            true[name] += len(intervals)
            detected[name] += len(middles)
    return _score(classes, hits, true, detected)


def _most_matches(intervals: Sequence[TimedWord], points: Sequence[float], collar: float) -> int:
    """Let the interval that ends first take the earliest point in it (Glover, 1967)."""
    free = sorted(points)
    for interval in sorted(intervals, key=lambda interval: interval.end):
        first = bisect_left(free, interval.start - collar)
        if first < len(free) and free[first] <= interval.end + collar:
            del free[first]
    return len(points) - len(free)


def _score(
    classes: Sequence[str], hits: Counter[str], true: Counter[str], detected: Counter[str]
) -> Score:
    return Score({c: Counts(hits[c], detected[c] - hits[c], true[c] - hits[c]) for c in classes})
