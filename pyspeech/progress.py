"""Progress of long work, written to a logger that the progress bar reads."""

import logging
from dataclasses import dataclass

log = logging.getLogger(__name__)


@dataclass
class Progress:
    """Reports each whole percent of `total` once."""

    label: str
    total: int
    _percent: int = -1

    def reach(self, done: int) -> None:
        percent = 100 * done // max(self.total, 1)
        if percent != self._percent:
            self._percent = percent
            log.debug(self.label, extra={"done": done, "total": self.total})
