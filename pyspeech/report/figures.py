"""An experiment's `results.json`, and the figure that stands for each set."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from pyspeech.errors import UserError
from pyspeech.tasks.experiment import RESULTS_FILE


class Headline(NamedTuple):
    name: str
    value: float
    interval: tuple[float, ...] | None

    def __str__(self) -> str:
        interval = " ({:.2f} to {:.2f})".format(*self.interval) if self.interval else ""
        return f"{self.value:.2f}{interval}"


def headline(figures: Mapping[str, Any]) -> Headline | None:
    """A set's first figure that is a number."""
    for name, value in figures.items():
        if isinstance(value, int | float):
            interval = figures.get(f"{name}_interval")
            return Headline(name, value, tuple(interval) if interval else None)
    return None


def read_headlines(experiment: Path) -> dict[str, Headline]:
    path = experiment / RESULTS_FILE
    try:
        found = {name: headline(each) for name, each in json.loads(path.read_bytes()).items()}
    except FileNotFoundError:
        raise UserError(f"{experiment} has no results; stage 5 (score) makes them") from None
    except (ValueError, AttributeError):
        raise UserError(f"{path} is damaged; delete it, and run stage 5 (score) again") from None
    return {name: figure for name, figure in found.items() if figure}
