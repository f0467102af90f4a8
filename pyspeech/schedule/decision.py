"""A schedule's decision at the end of an iteration."""

from dataclasses import dataclass
from typing import Generic, TypeVar

S = TypeVar("S", covariant=True)


@dataclass(frozen=True)
class Decision(Generic[S]):
    accepted: bool
    reason: str
    state: S
    """What the next iteration trains with."""
