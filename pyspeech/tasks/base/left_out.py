"""Utterances that a task cannot use. Each comes with its fault, in words."""

import logging
from collections.abc import Mapping
from pathlib import Path

from pyspeech.errors import some
from pyspeech.storage import atomic

log = logging.getLogger(__name__)


def examples(faults: Mapping[str, str]) -> str:
    return some((f"{utterance} ({fault})" for utterance, fault in faults.items()), 3)


def report(name: str, faults: Mapping[str, str], experiment: Path) -> None:
    """Warn of a set's faults, and list them all among the experiment's logs."""
    if faults:
        listing = experiment / "log" / f"left_out.{name}.txt"
        atomic.write_text(listing, "".join(f"{key} {fault}\n" for key, fault in faults.items()))
        log.warning("left out of %s: %s; see %s", name, examples(faults), listing)
