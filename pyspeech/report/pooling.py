"""The result of a cross-validation: one metric over all folds' test sets, and its spread."""

import json
import logging
import statistics
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pyspeech.experiment.layout import RESULTS_FILE, TALLIES_FILE, TEST
from pyspeech.kaldi.tables import read_table, write_table
from pyspeech.report.metrics import Headline, read_headlines
from pyspeech.scoring.details import columns
from pyspeech.scoring.significance import Tallies
from pyspeech.storage import atomic, stamps

log = logging.getLogger(__name__)

POOLED = "pooled"
"""The name of the set that all folds' test sets make up."""
_BY_FOLD = "_by_fold"


def forget_pooled(folder: Path) -> None:
    """Remove a pooled result, before its folds change."""
    for name in (RESULTS_FILE, "results.txt", f"{POOLED}/{TALLIES_FILE}", f"{POOLED}/hyp.txt"):
        (folder / name).unlink(missing_ok=True)


def pool_folds(folder: Path, folds: Sequence[Path]) -> str:
    """Write a cross-validation's results as an experiment's are written, and give their text."""
    scored = {fold: read_headlines(fold) for fold in folds if (fold / RESULTS_FILE).exists()}
    if lacking := [fold for fold in folds if TEST not in scored.get(fold, ())]:
        log.warning("nothing is pooled, as %s has no result for test", lacking[0] / RESULTS_FILE)
        return ""
    results = [scored[fold][TEST] for fold in folds]
    name, values = results[0].name, [result.value for result in results]
    (folder / POOLED).mkdir(exist_ok=True)
    _join_hypotheses(folder / POOLED, folds)
    metrics: dict[str, Any] = {}
    rows: list[list[object]] = [[f"{name} (95% interval)", TEST]]
    rows += [[fold, result] for fold, result in zip(folds, results, strict=True)]
    text = columns(rows)
    if tallies := _join_tallies(folds):
        tallies.write(folder / POOLED / TALLIES_FILE)
        pooled = Headline(tallies.metric, tallies.value, tallies.interval())
        metrics = {pooled.name: pooled.value, f"{pooled.name}_interval": pooled.interval}
        text += f"Pooled over {len(tallies.parts)} {tallies.unit}: {pooled.name} {pooled}\n"
    mean, deviation = statistics.fmean(values), statistics.stdev(values)
    metrics |= {f"{name}_mean": mean, f"{name}_deviation": deviation, name + _BY_FOLD: values}
    text += f"{_spread(name, values)}\n"
    atomic.write_text(folder / "results.txt", text)
    atomic.write_text(folder / RESULTS_FILE, json.dumps({POOLED: metrics}, indent=1) + "\n")
    return text


def spread(folder: Path) -> str:
    """How the folds of a pooled result differ, in a line."""
    metrics = json.loads((folder / RESULTS_FILE).read_bytes())[POOLED]
    return "; ".join(
        _spread(name.removesuffix(_BY_FOLD), values)
        for name, values in metrics.items()
        if name.endswith(_BY_FOLD)
    )


def _spread(name: str, values: Sequence[float]) -> str:
    return (
        f"{name} of the {len(values)} folds: mean {statistics.fmean(values):.2f}, standard "
        f"deviation {statistics.stdev(values):.2f}, from {min(values):.2f} to {max(values):.2f}"
    )


def _join_tallies(folds: Sequence[Path]) -> Tallies | None:
    paths = [fold / TEST / TALLIES_FILE for fold in folds]
    if not all(map(Path.exists, paths)):
        return None
    each = list(map(Tallies.read, paths))
    parts = {key: part for tallies in each for key, part in tallies.parts.items()}
    basis = stamps.digest([tallies.basis for tallies in each])
    return Tallies(each[0].metric, each[0].unit, parts, basis)


def _join_hypotheses(pooled: Path, folds: Sequence[Path]) -> None:
    paths = [fold / TEST / "hyp.txt" for fold in folds]
    if all(map(Path.exists, paths)):
        write_table(
            pooled / "hyp.txt", dict(row for path in paths for row in read_table(path).items())
        )
