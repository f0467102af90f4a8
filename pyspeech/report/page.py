"""`report.html`: one file, with no script and nothing to fetch."""

import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import jinja2

from pyspeech.engine.plots import read_plots
from pyspeech.experiment import report_items
from pyspeech.experiment.layout import CONFIG_FILE, REPORT_FILE, Experiment
from pyspeech.experiment.system import Result
from pyspeech.report import charts
from pyspeech.report.metrics import headline
from pyspeech.schedule.history import History
from pyspeech.schedule.timings import read_timings
from pyspeech.storage import atomic

_TEMPLATE = Path(__file__).with_name("page.html")
_MOST_PAIRS = 1000
"""The maximum number of aligned word pairs shown for one utterance."""


def write_report(experiment: Experiment[Any], results: Mapping[str, Result]) -> None:
    """Show the training so far, and the results of whichever sets have them."""
    folder, schedule = experiment.folder, experiment.config.schedule
    history = History.read(folder)
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    page = environment.from_string(_TEMPLATE.read_text(encoding="utf-8")).render(
        name=str(folder),
        config=experiment.config,
        written=time.strftime("%Y-%m-%d %H:%M:%S %Z"),
        history=history,
        training=bool(history.records) and not history.is_finished(schedule.max_iterations),
        curves=list(_curves(history, schedule.metric, folder)),
        sets=[_section(name, result) for name, result in results.items()],
        most_pairs=_MOST_PAIRS,
        settings=(folder / CONFIG_FILE).read_text(encoding="utf-8"),
    )
    atomic.write_text(folder / REPORT_FILE, page)


def _curves(history: History, metric: str, folder: Path) -> Iterator[charts.Chart]:
    # The untrained model's metrics would squash all others against the axis.
    records = history.records[1:]
    if not records:
        return
    rejected = [record.iteration for record in records if not record.accepted]

    def series(group: str, name: str) -> charts.Series:
        metrics = ((record.iteration, getattr(record, group)) for record in records)
        return {iteration: named[name] for iteration, named in metrics if name in named}

    watched = {f"CV {metric}": series("cv_figures", metric)}
    yield charts.over_iterations(f"CV {metric}, which drives the schedule", watched, rejected)
    for name in records[-1].train_losses:
        sides = {"training": series("train_losses", name), "CV": series("cv_figures", name)}
        lines = {side: line for side, line in sides.items() if line}
        yield charts.over_iterations("Loss" if name == "loss" else f"Loss: {name}", lines, rejected)
    for title, field in (("Learning rate", "learning_rate"), ("Batch size", "batch_size")):
        chosen = {record.iteration: getattr(record, field) for record in records}
        yield charts.over_iterations(title, {title: chosen}, rejected)
    if speeds := {t.iteration: t.length / t.seconds for t in read_timings(folder) if t.length}:
        yield charts.over_iterations("Throughput: frames or tokens per second", {"": speeds}, ())
    for title, image in read_plots(folder).items():
        yield charts.image(report_items.Image(title, image[::-1].T))


def _section(name: str, result: Result) -> dict[str, Any]:
    shown = result.report_items
    return {
        "name": name,
        "headline": headline(result.metrics),
        "text": result.text,
        "tables": [item for item in shown if isinstance(item, report_items.Table)],
        "errors": [item for item in shown if isinstance(item, report_items.AlignedErrors)],
        "charts": [
            *(charts.det_curve(each) for each in shown if isinstance(each, report_items.DetCurve)),
            *(charts.image(each) for each in shown if isinstance(each, report_items.Image)),
        ],
    }
