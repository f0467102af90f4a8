"""Utterances that a task cannot use. Each comes with its fault, in words."""

import logging
from collections.abc import Mapping
from pathlib import Path

from pyspeech.errors import some
from pyspeech.storage import atomic

log = logging.getLogger(__name__)


def examples(faults: Mapping[str, str]) -> str:
    return some((f"{utterance} ({fault})" for utterance, fault in faults.items()), 3)


def summary(name: str, count: int, total: int) -> str:
    return f"{name}: left out {count} of {total} utterances ({count / total:.1%})"


def report(name: str, faults: Mapping[str, str], total: int, experiment: Path) -> None:
    """Warn of the faults in a set of `total` utterances, and list them among the logs."""
    if faults:
        listing = experiment / "log" / f"left_out.{name}.txt"
        atomic.write_text(listing, "".join(f"{key} {fault}\n" for key, fault in faults.items()))
        lost = summary(name, len(faults), total)
        log.warning("%s, which %s lists: %s", lost, listing, examples(faults))
