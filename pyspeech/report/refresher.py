"""Keeping the report up to date while a job trains."""

import logging
import time
from typing import Any

from pyspeech.errors import describe
from pyspeech.experiment.layout import Experiment
from pyspeech.schedule.history import FILE_NAME

log = logging.getLogger(__name__)

_INTERVAL_SECONDS = 30.0


class Refresher:
    """Redraws when the history has changed, but not so often as to slow the training."""

    def __init__(self, experiment: Experiment[Any]) -> None:
        self._experiment, self._shown = experiment, 0
        self._due = time.monotonic() + _INTERVAL_SECONDS

    def poll(self) -> None:
        if time.monotonic() >= self._due:
            self.refresh()

    def refresh(self) -> None:
        path = self._experiment.folder / FILE_NAME
        if not path.exists() or (changed := path.stat().st_mtime_ns) == self._shown:
            return
        from pyspeech.report.page import write_report

        self._shown, self._due = changed, time.monotonic() + _INTERVAL_SECONDS
        try:
            write_report(self._experiment, {})
        except OSError as error:  # No reason to stop the training.
            log.warning("the report is out of date: %s", describe(error))
