"""The corpus and the audio that stages 0 and 1 read, and noticing when they have changed."""

import itertools
import logging
import os
import shlex
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from pyspeech.experiment.layout import Experiment
from pyspeech.kaldi.specifiers import Location
from pyspeech.kaldi.tables import read_rows
from pyspeech.storage import stamps
from pyspeech.storage.stamps import Stamp

log = logging.getLogger(__name__)

MAX_CHECKED_FILES = 50_000
"""A run that skips stage 0 or 1 does not look for changes among more files than this."""


def corpus_files(corpus: Path) -> Iterator[str]:
    if corpus.is_file():
        yield str(corpus)
    # A recipe may be kept inside its corpus, and links may lead in circles.
    seen = {Path.cwd(), corpus.resolve()}
    for parent, folders, names in os.walk(corpus, followlinks=True):
        fresh = {Path(parent, name).resolve(): name for name in sorted(folders)}
        folders[:] = [name for place, name in fresh.items() if place not in seen]
        seen.update(fresh)
        yield from (os.path.join(parent, name) for name in names)


def named_files(locations: Iterable[str]) -> set[str]:
    """The files that table values may name: whole, less an offset, or as words of a command."""
    files: set[str] = set()
    for location in locations:
        if location.endswith("|"):
            try:
                words = shlex.split(location)
            except ValueError:
                words = location.split()
            base = words[1] if words[0] == "cd" and len(words) > 1 else ""
            files.update(os.path.join(base, word) for word in words if word not in (base, "."))
        else:
            files.add(Location.parse(location).source)
    return files


def _unless_too_many(items: Iterable[str]) -> list[str]:
    first = list(itertools.islice(items, MAX_CHECKED_FILES + 1))
    return first if len(first) <= MAX_CHECKED_FILES else []


def warn_of_changed_corpus(experiment: Experiment[Any]) -> None:
    """For a run that skips stage 0. A corpus that is gone is no fault: later stages need none."""
    stamp = Stamp.read(experiment.data / stamps.FILE_NAME)
    if not (stamp and "corpus" in stamp.inputs):
        return
    if not (corpus := stamp.facts.get("source") or stamp.facts["corpus"]):
        return
    files = _unless_too_many(corpus_files(Path(corpus)))
    if files and stamps.digest_dates(files) != stamp.inputs["corpus"]:
        log.warning(
            "files of the corpus %s have changed since stage 0, and this run does not see that. "
            "To take the changes in, run with --stage 0",
            corpus,
        )


def warn_of_changed_audio(experiment: Experiment[Any]) -> None:
    """The same for a run that skips stage 1."""
    for name in experiment.sets:
        stamp = Stamp.read(experiment.features / name / stamps.FILE_NAME)
        table = experiment.data / name
        if not (stamp and stamp.facts.get("audio") and (table / "wav.scp").exists()):
            continue
        files = named_files(_unless_too_many(place for _, _, place in read_rows(table / "wav.scp")))
        unchanged = stamp.facts["audio"].startswith(stamps.digest_dates(files))
        if not unchanged and any(map(os.path.exists, files)):
            log.warning(
                "the audio of %s has changed since stage 1, and this run uses the old features. "
                "To make them again, run with --stage 1",
                table,
            )
