"""Experiments side by side, with significance tests of their differences."""

import logging
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from pyspeech.errors import UserError, describe, some
from pyspeech.experiment.layout import DEV, SWEEP, TALLIES_FILE, folds_of
from pyspeech.report.differences import differing_settings, stored_settings
from pyspeech.report.metrics import Headline, Unscored, read_headlines
from pyspeech.report.pooling import spread
from pyspeech.schedule.settings import ScheduleSettings
from pyspeech.scoring.details import columns
from pyspeech.scoring.significance import Tallies

log = logging.getLogger(__name__)

SIGNIFICANCE = 0.05
MAX_SETTING_COLUMNS = 4

Sets = Mapping[str, Headline]


class _Kind(NamedTuple):
    """What the experiments in one table share."""

    metric: str
    sweep: Path | None
    pooled: bool


def compare(experiments: Sequence[Path], all_settings: bool = False) -> str:
    """A table for each kind of metric, and for each sweep, with the settings that differ.

    Each experiment is tested against the first in its table, and a sweep's points against its best.
    Experiments without results are marked at the foot of their sweep's table, or else of the first.
    """
    groups: dict[_Kind, dict[Path, Sets]] = defaultdict(dict)
    unscored: dict[Path, Unscored] = {}
    for experiment in experiments:
        try:
            sets = read_headlines(experiment)
        except Unscored as error:
            unscored[experiment] = error
            continue
        metric = next((headline.name for headline in sets.values()), "no metrics")
        groups[_Kind(metric, _sweep_of(experiment), bool(folds_of(experiment)))][experiment] = sets
    if not groups:
        raise UserError("\n".join(map(str, unscored.values())))
    marked: dict[_Kind, dict[Path, Unscored]] = defaultdict(dict)
    for experiment, reason in unscored.items():
        log.warning("%s", reason)
        own = (kind for kind in groups if kind.sweep == _sweep_of(experiment))
        marked[next(own, next(iter(groups)))][experiment] = reason
    return "\n".join(
        "".join(_section(kind, group, marked[kind], all_settings)) for kind, group in groups.items()
    )


def best_on_dev(experiments: Sequence[Path]) -> Path | None:
    """The first of those with the best main metric on dev; None if they cannot be ranked."""
    try:
        return _best({path: read_headlines(path) for path in experiments})
    except Unscored:
        return None


def _sweep_of(experiment: Path) -> Path | None:
    return experiment.parent if experiment.parent.name == SWEEP else None


def _best(group: Mapping[Path, Sets]) -> Path | None:
    dev = {path: sets[DEV] for path, sets in group.items() if DEV in sets}
    dev = {path: main for path, main in dev.items() if math.isfinite(main.value)}
    if (
        len({main.name for main in dev.values()}) != 1
        or len(set(map(_dev_basis, dev)) - {None}) > 1
    ):
        return None
    first = next(iter(dev))
    schedule = {"name": "", "metric": dev[first].name}
    # Only the settings know which way a metric of the user's own is better.
    if (stored := stored_settings(first)).get("schedule.metric") == dev[first].name:
        schedule["direction"] = stored["schedule.direction"]
    score = ScheduleSettings.model_validate(schedule).score
    return max(dev, key=lambda path: score(dev[path].value))


def _dev_basis(experiment: Path) -> str | None:
    try:
        return Tallies.read(experiment / DEV / TALLIES_FILE).basis
    except (UserError, OSError):
        return None


def _section(
    kind: _Kind, group: Mapping[Path, Sets], unscored: Mapping[Path, Unscored], all_settings: bool
) -> Iterator[str]:
    settings = differing_settings(list(group))
    beside = settings if kind.sweep or len(settings) <= MAX_SETTING_COLUMNS else {}
    yield _table(kind.metric, group, unscored, beside)
    if settings and not beside and all_settings:
        yield columns([["setting", *group], *([name, *row] for name, row in settings.items())])
    elif settings and not beside:
        yield f"Settings that differ: {some(settings, 3)}; --settings lists them\n"
    if kind.pooled:
        yield from (f"{path}: {spread(path)}\n" for path in group)
    baseline = next(iter(group))
    if len(group) > 1 and all(DEV in sets for sets in group.values()):
        if best := _best(group):
            ties = sum(sets[DEV].value == group[best][DEV].value for sets in group.values()) - 1
            yield f"Best on dev: {best}{f', level with {ties} more' if ties else ''}\n"
            baseline = best if kind.sweep else baseline
        else:
            yield "None is best on dev, as they were not scored on the same references\n"
    yield from _tests(group, baseline)


def _table(
    metric: str,
    group: Mapping[Path, Sets],
    unscored: Mapping[Path, Unscored],
    settings: Mapping[str, Sequence[str]],
) -> str:
    names = list(dict.fromkeys(name for sets in group.values() for name in sets)) or [""]
    rows = (
        [path, *(sets.get(name, "-") for name in names), *(each[row] for each in settings.values())]
        for row, (path, sets) in enumerate(group.items())
    )
    blank = [""] * len(settings)
    marked = ([path, *[reason.mark] * len(names), *blank] for path, reason in unscored.items())
    return columns([[f"{metric} (95% interval)", *names, *settings], *rows, *marked])


def _tests(group: Mapping[Path, Sets], baseline: Path) -> Iterator[str]:
    for other in (path for path in group if path != baseline):
        yield f"{other} against {baseline}:\n"
        for name in (name for name in group[baseline] if name in group[other]):
            gap = group[other][name].value - group[baseline][name].value
            verdict = _verdict(group[baseline][name].name, baseline / name, other / name)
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
