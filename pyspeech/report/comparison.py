"""Experiments side by side, with significance tests of their differences."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from pyspeech.errors import UserError, describe
from pyspeech.experiment.layout import TALLIES_FILE
from pyspeech.report.metrics import Headline, Unscored, read_headlines
from pyspeech.scoring.details import columns
from pyspeech.scoring.significance import Tallies

log = logging.getLogger(__name__)

SIGNIFICANCE = 0.05

Sets = Mapping[str, Headline]


def compare(experiments: Sequence[Path]) -> str:
    """A table for each kind of metric, in which each experiment is tested against the first.

    Experiments without results are marked at the foot of the first table.
    """
    groups: dict[str, dict[Path, Sets]] = defaultdict(dict)
    unscored: dict[Path, Unscored] = {}
    for experiment in experiments:
        try:
            sets = read_headlines(experiment)
        except Unscored as error:
            unscored[experiment] = error
            continue
        groups[next((headline.name for headline in sets.values()), "no metrics")][experiment] = sets
    if not groups:
        raise UserError("\n".join(map(str, unscored.values())))
    for reason in unscored.values():
        log.warning("%s", reason)
    return "\n".join(
        _table(name, group, {} if number else unscored) + "".join(_tests(group))
        for number, (name, group) in enumerate(groups.items())
    )


def _table(metric: str, group: Mapping[Path, Sets], unscored: Mapping[Path, Unscored]) -> str:
    names = list(dict.fromkeys(name for sets in group.values() for name in sets)) or [""]
    rows = ([path, *(sets.get(name, "-") for name in names)] for path, sets in group.items())
    marked = ([path, *[reason.mark] * len(names)] for path, reason in unscored.items())
    return columns([[f"{metric} (95% interval)", *names], *rows, *marked])


def _tests(group: Mapping[Path, Sets]) -> Iterator[str]:
    first, *others = group
    for other in others:
        yield f"{other} against {first}:\n"
        for name in (name for name in group[first] if name in group[other]):
            gap = group[other][name].value - group[first][name].value
            verdict = _verdict(group[first][name].name, first / name, other / name)
            yield f"  {name}: {gap:+.2f}, {verdict}\n"


def _verdict(metric: str, *folders: Path) -> str:
    paths = [folder / TALLIES_FILE for folder in folders]
    if not all(path.exists() for path in paths):
        return f"not tested, as the task leaves no {TALLIES_FILE}"
    try:
        one, other = map(Tallies.read, paths)
    except (UserError, OSError) as error:
        return f"not tested: {describe(error)}"
    if one.parts.keys() != other.parts.keys():
        return f"not tested, as the {one.unit} are not the same"
    if (one.metric, one.basis) != (other.metric, other.basis):
        return "not tested, as they were not scored on the same references and settings"
    if 0.5 ** (len(one.parts) - 1) >= SIGNIFICANCE:  # The smallest p-value possible.
        return f"not tested, as {len(one.parts)} {one.unit} are too few"
    p = one.p_value(other)
    size = "p < 0.001" if p < 0.001 else f"p = {p:.3f}"
    tested = "" if one.metric == metric else f"{one.metric} {other.value - one.value:+.2f}, "
    return f"{tested}{'significant' if p < SIGNIFICANCE else 'not significant'} ({size})"
