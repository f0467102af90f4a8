"""The report's charts, each an image in a data URL, so that no text in one is read as markup."""

import base64
import io
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from statistics import NormalDist

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from pyspeech.experiment.report_items import DetCurve, Image

_STYLE = {
    "svg.fonttype": "none",
    "text.parse_math": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "grid.alpha": 0.25,
    "legend.frameon": False,
}
_DET_TICKS = np.array([0.1, 0.5, 2, 5, 10, 20, 40])
_MOST_ROW_NAMES = 20
_MOST_COLUMNS = 4000
_deviates = np.vectorize(NormalDist().inv_cdf)

Series = Mapping[int, float]
"""A value for each iteration."""


@dataclass
class Chart:
    title: str
    url: str = ""


@contextmanager
def _drawing(chart: Chart) -> Iterator[Axes]:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph")  # The browser's fonts draw the text.
        figure = Figure(figsize=(4.4, 2.8))
        figure.subplots_adjust(0.16, 0.16, 0.97, 0.96)
        yield figure.add_subplot()
        image = io.BytesIO()
        figure.savefig(image, format="svg")
    chart.url = f"data:image/svg+xml;base64,{base64.b64encode(image.getvalue()).decode()}"


def over_iterations(title: str, lines: Mapping[str, Series], rejected: Sequence[int]) -> Chart:
    """Named lines, with a cross on each at the rejected iterations."""
    chart = Chart(title)
    with _drawing(chart) as axes:
        for name, series in lines.items():
            axes.plot(list(series), list(series.values()), ".-", label=name)
        if crosses := [(n, s[n]) for s in lines.values() for n in rejected if n in s]:
            places, values = zip(*crosses, strict=True)
            axes.plot(places, values, "x", color="#c62828", ms=8, mew=2, label="rejected")
        if crosses or len(lines) > 1:
            axes.legend()
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        axes.set_xlabel("iteration")
        axes.grid()
    return chart


def image(item: Image) -> Chart:
    chart, rows = Chart(item.title), item.values.shape[1]
    with _drawing(chart) as axes:
        extent = (0, item.seconds or len(item.values), -0.5, rows - 0.5)
        # Drawing takes many times an image's memory, and hours of frames would not show anyway.
        shown = item.values[:: 1 + len(item.values) // _MOST_COLUMNS]
        axes.imshow(shown.T, origin="lower", aspect="auto", extent=extent, cmap="magma")
        if 0 < len(item.row_names) <= _MOST_ROW_NAMES:
            axes.set_yticks(range(rows), item.row_names)
        axes.set(xlabel="seconds" if item.seconds else "", ylabel=item.row_label)
    return chart


def det_curve(item: DetCurve) -> Chart:
    """On normal deviate scales (Martin et al., 1997). The diagonal meets the curve at the EER."""
    chart, ticks = Chart(item.title), _deviates(_DET_TICKS / 100)
    rates = np.clip([item.false_acceptances, item.false_rejections], 1e-6, 1 - 1e-6)
    limits = (ticks[0], 0)
    with _drawing(chart) as axes:
        axes.plot(*_deviates(rates))
        axes.plot(limits, limits, ":", color="grey")
        axes.set_xticks(ticks, [f"{tick:g}" for tick in _DET_TICKS])
        axes.set_yticks(ticks, [f"{tick:g}" for tick in _DET_TICKS])
        axes.set(xlim=limits, xlabel="false acceptances (%)")
        axes.set(ylim=limits, ylabel="false rejections (%)")
        axes.grid()
    return chart
