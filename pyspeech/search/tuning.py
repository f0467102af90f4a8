"""A grid search for decoding weights, which grows until the best point lies inside it."""

import itertools
import logging
import math
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

log = logging.getLogger(__name__)

MAX_EXTENSIONS = 6
"""The most rounds in which the grid grows."""
_MAX_RATIO = 2.0

Point = Mapping[str, float]


class Range(NamedTuple):
    """A weight's valid values. A factor grows by a ratio, and any other weight by a difference."""

    least: float = -math.inf
    most: float = math.inf
    is_factor: bool = False

    def beyond(self, inner: float, edge: float) -> float:
        """The value after `edge`, going on from `inner`."""
        if self.is_factor:
            value = edge * min(max(edge / inner, 1 / _MAX_RATIO), _MAX_RATIO)
        else:
            value = round(2 * edge - inner, 9)
        return min(max(float(f"{value:.4g}"), self.least), self.most)


class Tuned(NamedTuple):
    ranking: list[tuple[float, Point]]
    """Each point with its error rate, the best first."""
    axes: Mapping[str, Sequence[float]]
    """As they were extended."""

    @property
    def best(self) -> Point:
        return self.ranking[0][1]

    @property
    def table(self) -> str:
        return "".join(f"{rate:.2f} {describe(point)}\n" for rate, point in self.ranking)


def describe(point: Point) -> str:
    return " ".join(f"{name} {value:g}" for name, value in point.items())


def grid(axes: Mapping[str, Sequence[float]]) -> list[Point]:
    """Every combination. The middle comes first, and so wins a tie."""
    values = [sorted(set(axis)) for axis in axes.values()]

    def distance_from_middle(point: tuple[float, ...]) -> int:
        pairs = zip(values, point, strict=True)
        return sum(abs(2 * axis.index(value) + 1 - len(axis)) for axis, value in pairs)

    points = sorted(itertools.product(*values), key=distance_from_middle)
    return [dict(zip(axes, point, strict=True)) for point in points]


def tune(
    axes: Mapping[str, Sequence[float]],
    ranges: Mapping[str, Range],
    error_rates: Callable[[Sequence[Point]], Sequence[float]],
) -> Tuned:
    """Try the grid, and extend each axis whose edge beats all its other values.

    An edge that only ties does not, and an axis of one value stays as it is.
    """
    values = {name: sorted(set(axis)) for name, axis in axes.items()}
    ranking: list[tuple[float, Point]] = []
    for extension in range(MAX_EXTENSIONS + 1):
        tried = {tuple(point.values()) for _, point in ranking}
        points = [point for point in grid(values) if tuple(point.values()) not in tried]
        ranking += zip(error_rates(points), points, strict=True)
        ranking.sort(key=lambda row: row[0])
        beyond = {name: _beyond(name, values[name], ranges[name], ranking) for name in values}
        if not (further := {name: x for name, x in beyond.items() if x is not None}):
            break
        if extension == MAX_EXTENSIONS:
            edges = describe({name: ranking[0][1][name] for name in further})
            log.warning("the best weights on dev are still at an edge (%s); list others", edges)
            break
        for name, value in further.items():
            values[name] = sorted([*values[name], value])
    return Tuned(ranking, values)


def _beyond(
    name: str, axis: Sequence[float], valid: Range, ranking: Sequence[tuple[float, Point]]
) -> float | None:
    """The value to add to an axis, if any."""
    least, best = ranking[0][0], ranking[0][1][name]
    if len(axis) == 1 or best not in (axis[0], axis[-1]):
        return None
    if any(rate == least and point[name] != best for rate, point in ranking):
        return None
    value = valid.beyond(axis[1] if best == axis[0] else axis[-2], best)
    return None if axis[0] <= value <= axis[-1] else value
