"""An experiment's `results.json`, and each set's main metric."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from pyspeech.errors import UserError, describe
from pyspeech.experiment.layout import RESULTS_FILE


class Unscored(UserError):
    """An experiment has no results to show. `mark` says why, in a few words for a table."""

    def __init__(self, mark: str, message: str) -> None:
        super().__init__(message)
        self.mark = mark


class Headline(NamedTuple):
    name: str
    value: float
    interval: tuple[float, ...] | None

    def __str__(self) -> str:
        interval = " ({:.2f} to {:.2f})".format(*self.interval) if self.interval else ""
        return f"{self.value:.2f}{interval}"


def headline(metrics: Mapping[str, Any]) -> Headline | None:
    """A set's first metric that is a number."""
    for name, value in metrics.items():
        if isinstance(value, int | float):
            if interval := metrics.get(f"{name}_interval"):
                low, high = map(float, interval)
                return Headline(name, value, (low, high))
            return Headline(name, value, None)
    return None


def read_headlines(experiment: Path) -> dict[str, Headline]:
    path = experiment / RESULTS_FILE
    try:
        found = {name: headline(each) for name, each in json.loads(path.read_bytes()).items()}
    except (FileNotFoundError, NotADirectoryError):
        if not experiment.is_dir():
            raise Unscored("no such folder", f"{experiment} is not a folder") from None
        raise Unscored(
            "not scored",
            f"{experiment} has no results; stage 5 (score) makes them, and `pyspeech status` "
            "tells whether the run has failed",
        ) from None
    except OSError as error:
        raise Unscored("unreadable", describe(error)) from None
    except (ValueError, AttributeError, TypeError, RecursionError):
        raise Unscored(
            "damaged", f"{path} is damaged; delete it, and run stage 5 (score) again"
        ) from None
    return {name: main for name, main in found.items() if main}
