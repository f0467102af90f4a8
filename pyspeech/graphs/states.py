"""The inventory of HMM states: which network output models each part of a phone in context."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Any, ClassVar, Literal, NamedTuple, Self

from pyspeech.errors import UserError
from pyspeech.graphs.lexicon import SILENCE, Pronunciation
from pyspeech.storage import records

# The context at either end of a word. It starts a comment in a lexicon, so no phone has the name.
BOUNDARY = "#"

_FORMAT = records.Format("state inventory", 1)

Side = Literal["left", "right"]


class Unit(NamedTuple):
    """An untied state: one position of a phone's HMM, between two neighbours in a word."""

    left: str
    phone: str
    right: str
    position: int


@dataclass(frozen=True)
class Question:
    """A decision-tree question: is the context on this side one of these phones?"""

    side: Side
    phones: frozenset[str]
    yes: "Tree"
    no: "Tree"


Tree = Question | int


@dataclass(frozen=True)
class States:
    """For each phone, a decision tree per position of its HMM. The leaves are the states."""

    FILE: ClassVar[str] = "states.json"

    trees: Mapping[str, tuple[Tree, ...]]

    @classmethod
    def monophone(cls, phones: Sequence[str], states_per_phone: int, silence_states: int) -> Self:
        """Number states that ignore context. Silence is always there, and comes first."""
        lengths = {SILENCE: silence_states}
        lengths |= {phone: states_per_phone for phone in phones if phone != SILENCE}
        ids = count()
        return cls({phone: tuple(next(ids) for _ in range(n)) for phone, n in lengths.items()})

    @classmethod
    def read(cls, path: Path) -> Self:
        record = _FORMAT.read(path)
        try:
            return cls({phone: tuple(map(_load, row)) for phone, row in record["trees"].items()})
        except (KeyError, TypeError, AttributeError):
            raise UserError(f"{path}: a damaged {_FORMAT.name}") from None

    def write(self, path: Path) -> None:
        trees = {phone: [_dump(tree) for tree in row] for phone, row in self.trees.items()}
        _FORMAT.write(path, {"trees": trees})

    @cached_property
    def count(self) -> int:
        return 1 + max(
            leaf for row in self.trees.values() for tree in row for leaf in _leaves(tree)
        )

    @property
    def silence(self) -> tuple[int, ...]:
        return self.of_word((SILENCE,))

    def of_phone(self, phone: str) -> list[int]:
        """A phone's states, at all positions and in all contexts."""
        return [leaf for tree in self.trees[phone] for leaf in _leaves(tree)]

    def covers(self, pronunciation: Pronunciation) -> bool:
        """Whether each of these phones has states."""
        return all(phone in self.trees for phone in pronunciation)

    def units(self, pronunciation: Pronunciation) -> tuple[Unit, ...]:
        """The untied states that a word passes through."""
        padded = (BOUNDARY, *pronunciation, BOUNDARY)
        return tuple(
            Unit(padded[index], phone, padded[index + 2], position)
            for index, phone in enumerate(pronunciation)
            for position in range(len(self.trees[phone]))
        )

    def of_unit(self, unit: Unit) -> int:
        tree = self.trees[unit.phone][unit.position]
        while isinstance(tree, Question):
            tree = tree.yes if getattr(unit, tree.side) in tree.phones else tree.no
        return tree

    def of_word(self, pronunciation: Pronunciation) -> tuple[int, ...]:
        return tuple(map(self.of_unit, self.units(pronunciation)))


def _leaves(tree: Tree) -> Iterator[int]:
    if isinstance(tree, Question):
        yield from _leaves(tree.yes)
        yield from _leaves(tree.no)
    else:
        yield tree


def _dump(tree: Tree) -> object:
    if isinstance(tree, int):
        return tree
    phones = " ".join(sorted(tree.phones))
    return {"side": tree.side, "phones": phones, "yes": _dump(tree.yes), "no": _dump(tree.no)}


def _load(record: Any) -> Tree:
    if isinstance(record, int):
        return record
    phones = frozenset(record["phones"].split())
    return Question(record["side"], phones, _load(record["yes"]), _load(record["no"]))
