"""`run.sh --sweep`: an experiment for each point of a grid of settings, and the best on dev."""

import argparse
import itertools
import json
import logging
import math
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from pyspeech.configuration import override
from pyspeech.errors import UserError
from pyspeech.experiment.layout import DATA, RESULTS_FILE, SHARED, SWEEP, Experiment
from pyspeech.experiment.registry import find_system
from pyspeech.report.comparison import best_on_dev, compare
from pyspeech.stages import own_scripts
from pyspeech.stages.run_settings import check_config, read_settings
from pyspeech.stages.scripts import plain_script
from pyspeech.stages.subruns import (
    Part,
    count_at_once,
    refuse_failures,
    run_alone,
    run_side_by_side,
)
from pyspeech.storage import locks, stamps

log = logging.getLogger(__name__)

MAX_POINTS = 256
BEST = "best"
_OF_STAGE_0 = ("data", "more_dev_sets", "more_test_sets")
_MAX_NAME = 120

Point = dict[str, object]
"""The value of each swept setting."""


def sweep(arguments: argparse.Namespace) -> None:
    folder, first, last = arguments.exp / SWEEP, arguments.stage, arguments.stop_stage
    points = [_part(arguments, folder, point) for point in grid(arguments.sweep)]
    _refuse_equal_points(points)
    starts = [max(first, _first_own_stage(point, points[0])) for point in points]
    for point in points:
        check_config(Experiment(point.folder, point.config), arguments)
        point.check(arguments)
    own_scripts.check_skipped(Experiment(points[0].folder, points[0].config), min(first, 3))
    if arguments.lock is None:
        return

    locks.claim(arguments.lock, arguments.exp)
    for point in points if arguments.retrain == "true" else ():
        point.move_aside()
    if first <= 2:
        shared = replace(points[0], folder=folder / SHARED)
        run_alone(shared.subrun(arguments, first, min(last, 2), label=""))
    if not locks.work_in(DATA if DATA.is_dir() else arguments.exp):
        # Nothing would keep two points from making the same features or targets at once.
        for point, start in zip(points, starts, strict=True):
            if start <= min(last, 2):
                run_alone(point.subrun(arguments, start, min(last, 2), point.folder.name))
        starts = [max(start, 3) for start in starts]
    runs = [
        point.subrun(arguments, start, last, point.folder.name)
        for point, start in zip(points, starts, strict=True)
        if start <= last
    ]
    if runs:
        at_once = min(count_at_once(arguments), len(runs))
        log.info("Running %d points in %s, %d at a time", len(runs), folder, at_once)
    failed = run_side_by_side(runs, count_at_once(arguments))
    folders = [point.folder for point in points]
    if last == 5 and any((each / RESULTS_FILE).exists() for each in folders):
        print(compare(folders), end="", flush=True)
        _link_best(folder, None if failed else best_on_dev(folders))
    refuse_failures(failed, len(runs), "points")


def grid(options: Sequence[str]) -> list[Point]:
    """Every combination of the values of options such as `train.learning_rate=[0.003,0.01]`."""
    axes: dict[str, list[object]] = {}
    for option in options:
        name, _, text = (part.strip() for part in option.partition("="))
        try:
            values = override({}, f"values={text}")["values"]
        except UserError as error:
            raise UserError(f"--sweep {name}: {str(error).rpartition(': ')[2]}") from None
        if not (re.fullmatch(r"[^.]+(\.[^.]+)*", name) and isinstance(values, list) and values):
            raise UserError(
                f"--sweep {option}: expected a setting and a list of values, in quotes, "
                "such as 'train.learning_rate=[0.003,0.01]'"
            )
        if name in axes:
            raise UserError(f"--sweep {name} is given twice; put all of its values in one list")
        if name.partition(".")[0] in _OF_STAGE_0:
            raise UserError(
                f"--sweep {name}: the points share stage 0, which this setting changes; "
                "use a copy of the recipe for each value"
            )
        axes[name] = values
    if (size := math.prod(map(len, axes.values()))) > MAX_POINTS:
        raise UserError(f"the sweep has {size:,} points, and the limit is {MAX_POINTS}; split it")
    names = sorted(axes)  # A group comes before the settings in it.
    return [
        dict(zip(names, values, strict=True))
        for values in itertools.product(*(axes[name] for name in names))
    ]


def folder_name(point: Point) -> str:
    """Such as `seed=1+train.learning_rate=0.01`. Shells and Kaldi's programs take it as it is."""
    name = "+".join(
        f"{setting}={value if isinstance(value, str) else _as_json(value)}"
        for setting, value in point.items()
    )
    safe = re.sub(r"[^\w.=+-]+", "_", name, flags=re.ASCII).rstrip("_")
    if safe == name and len(name) <= _MAX_NAME:
        return name
    return f"{safe[:_MAX_NAME]}-{stamps.digest(_as_json(point))[:6]}"


def _as_json(value: object) -> str:
    return json.dumps(value, default=str, ensure_ascii=False)


def _part(arguments: argparse.Namespace, folder: Path, point: Point) -> Part:
    assignments = [f"{name}={_as_json(value)}" for name, value in point.items()]
    return Part(folder / folder_name(point), *read_settings(arguments, assignments))


def _refuse_equal_points(points: Sequence[Part]) -> None:
    seen: dict[str, Part] = {}
    for point in points:
        if (other := seen.setdefault(point.config.model_dump_json(), point)) is not point:
            raise UserError(
                f"the sweep's points {other.folder.name} and {point.folder.name} have the same "
                "settings; leave one out"
            )


def _first_own_stage(point: Part, shared: Part) -> int:
    """The first stage whose work for a point is not done by the stages that all points share."""
    ours, theirs = (
        find_system(part.config.task)(Experiment(part.folder, part.config))
        for part in (point, shared)
    )
    if ours.experiment.features != theirs.experiment.features:
        first = 1
    else:
        first = 2 if ours.targets != theirs.targets else 3
    for number in range(first, 3):
        if script := plain_script(number):
            raise UserError(
                f"the sweep's points differ in their {'features' if first == 1 else 'targets'}, "
                f"but {script} writes to one place for all; use a copy of the recipe for each value"
            )
    return first


def _link_best(folder: Path, best: Path | None) -> None:
    link = folder / BEST
    if link.is_symlink():
        link.unlink()
    if best and not link.exists():
        link.symlink_to(best.name)
        print(f"{link} is a link to the best point")
