"""What each of a hybrid's outputs stands for."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from pyspeech.graphs.states import Question, States, Tree
from pyspeech.storage import stamps
from pyspeech.tasks.base.inventories import labelled


def of_states(states: States) -> list[str]:
    """Each state's phone, its place in the phone's HMM, and the contexts that are tied in it."""
    units = defaultdict(list)
    for phone, trees in sorted(states.trees.items()):
        for position, tree in enumerate(trees, 1):
            for state, answers in _leaves(tree, ()):
                sides = (_context(side, answers) for side in ("left", "right"))
                units[state].append(f"{phone} {position}/{len(trees)} {' '.join(sides)}")
    return labelled("state", (", ".join(units[state]) for state in range(states.count)))


Answers = tuple[tuple[Question, bool], ...]


def _leaves(tree: Tree, answers: Answers) -> Iterator[tuple[int, Answers]]:
    if isinstance(tree, Question):
        yield from _leaves(tree.yes, (*answers, (tree, True)))
        yield from _leaves(tree.no, (*answers, (tree, False)))
    else:
        yield tree, answers


def _context(side: str, answers: Answers) -> str:
    """The neighbours on one side that lead to a leaf, whatever the order of the questions."""
    asked = [(question.phones, yes) for question, yes in answers if question.side == side]
    excluded = {phone for phones, yes in asked if not yes for phone in phones}
    if required := [phones for phones, yes in asked if yes]:
        return f"only {sorted(frozenset.intersection(*required) - excluded)}"
    return f"except {sorted(excluded)}"


def of_pdfs(home: Path, counts: list[int]) -> list[str]:
    """Imported pdf ids mean the same only under the same tree.

    The files in the alignments' folder identify it. Without any, only the same `counts` of frames
    for each pdf show that two sets of alignments agree.
    """
    choices = ([home / "tree", home / "phones.txt"], [home / "final.mdl"], home.glob("*state*list"))
    for files in map(list, choices):
        if files and all(path.is_file() for path in files):
            return labelled(f"pdf of {stamps.digest_files(files)}", range(len(counts)))
    return labelled(f"pdf of {stamps.digest(counts)}", range(len(counts)))
