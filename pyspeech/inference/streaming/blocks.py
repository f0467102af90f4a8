"""Running a function of whole inputs on a stream, block by block."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np

Result = TypeVar("Result")


@dataclass(frozen=True)
class Blocking:
    """Sizes in rows of input. A block's output depends on `left` and `right` rows around it."""

    step: int
    left: int
    right: int

    @classmethod
    def aligned(cls, step: int, left: int, right: int, period: int) -> "Blocking":
        """For a function that treats its input alike only from multiples of `period` rows."""
        return cls(step + -step % period, left + -left % period, right)


class Blocks(Generic[Result]):
    """The blocks lie at fixed places, so the results do not depend on how the input arrives."""

    def __init__(
        self, blocking: Blocking, compute: Callable[[np.ndarray, int, int], Result]
    ) -> None:
        """`compute` takes a window of input, and the first row and the end of its block."""
        self._blocking, self._compute = blocking, compute
        self._waiting: list[np.ndarray] = []
        self._rows = 0
        self._before = 0  # How many of those rows are context for the next block.

    def push(self, rows: np.ndarray) -> Iterator[Result]:
        self._waiting.append(rows)
        self._rows += len(rows)
        return self._results(self._blocking.step + self._blocking.right)

    def flush(self) -> Iterator[Result]:
        """The blocks that were waiting for rows which will not come."""
        return self._results(1)

    def _results(self, needed: int) -> Iterator[Result]:
        while self._rows - self._before >= needed:
            rows = self._waiting[0] if len(self._waiting) == 1 else np.concatenate(self._waiting)
            start, end = self._before, self._before + self._blocking.step
            self._before = min(end, self._blocking.left)
            self._waiting = [rows[end - self._before :]]
            self._rows = len(self._waiting[0])
            yield self._compute(rows[: end + self._blocking.right], start, end)
