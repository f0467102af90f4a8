"""The data of the tables and charts that a task can add to a set's part of the report."""

import heapq
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

_MOST_SHOWN = 10


def worst(errors: Mapping[str, float]) -> list[str]:
    """The few keys with the most errors, of those that have any."""
    return heapq.nlargest(_MOST_SHOWN, filter(errors.get, errors), key=errors.__getitem__)


@dataclass(frozen=True)
class Table:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[object]]


@dataclass(frozen=True)
class AlignedErrors:
    """The worst utterances, from the worst down."""

    utterances: Mapping[str, Sequence[tuple[str, str]]]
    """Pairs of a reference and an output symbol, with an empty string on a side that has none."""


@dataclass(frozen=True)
class Image:
    title: str
    values: np.ndarray
    """(time, rows)"""
    seconds: float | None = None
    """The length of the time axis, if it is known."""
    row_label: str = ""
    """What the rows are."""
    row_names: Sequence[str] = ()


@dataclass(frozen=True)
class DetCurve:
    title: str
    false_acceptances: np.ndarray
    false_rejections: np.ndarray
    """Both from 0 to 1."""


ReportItem = Table | AlignedErrors | Image | DetCurve
