"""Checkpoints: a file per iteration, rewritten as the iteration goes on.

The history alone says which of them are finished, and which were accepted.
"""

import io
import logging
import pickle
import zipfile
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch

from pyspeech.engine.checkpoint_files import FOLDER, checkpoint_path, saved_checkpoints
from pyspeech.engine.training_pass import RunningTotals
from pyspeech.errors import UserError
from pyspeech.schedule.history import FILE_NAME, History
from pyspeech.storage import atomic
from pyspeech.storage.records import Damaged, Format

log = logging.getLogger(__name__)

FORMAT = Format("checkpoint", 1)


def save_tensors(path: Path, kind: Format, record: Mapping[str, Any]) -> None:
    # Serialise in memory first, because torch hides why a write to disk failed.
    packed = io.BytesIO()
    torch.save(kind.tag(record), packed)
    with atomic.writing(path) as stream:
        stream.write(packed.getbuffer())


def load_tensors(path: Path, kind: Format) -> dict[str, Any]:
    return kind.untag(load_any_tensors(path), path)


def load_any_tensors(path: Path) -> object:
    """Load tensors and plain values to the CPU. Nothing in the file is executed."""
    try:
        with zipfile.ZipFile(path) as archive:
            if archive.testzip():  # torch writes checksums, but does not check them.
                raise zipfile.BadZipFile
        return torch.load(path, map_location="cpu", weights_only=True)
    except FileNotFoundError:
        raise Damaged(f"{path} is missing") from None
    except (zipfile.BadZipFile, pickle.UnpicklingError, RuntimeError, EOFError):
        raise Damaged(f"{path} is cut short or damaged") from None


@dataclass(frozen=True)
class Checkpoint:
    """A learner's state, after the steps of an iteration that `running` counts."""

    learner: Mapping[str, Any]
    running: RunningTotals


class Checkpoints:
    def __init__(self, experiment: Path) -> None:
        self.experiment = experiment
        self.folder = experiment / FOLDER

    def path(self, iteration: int, rejected: bool = False) -> Path:
        return checkpoint_path(self.experiment, iteration, rejected)

    def save(self, iteration: int, checkpoint: Checkpoint) -> None:
        self.folder.mkdir(exist_ok=True)
        record = {**checkpoint.learner, "tally": asdict(checkpoint.running)}
        save_tensors(self.path(iteration), FORMAT, record)

    def _load(self, iteration: int) -> Checkpoint:
        record = load_tensors(self.path(iteration), FORMAT)
        running = RunningTotals(**record.pop("tally"))
        return Checkpoint(record, running)

    def _load_accepted(self, history: History, iteration: int) -> Checkpoint:
        try:
            return self._load(iteration)
        except Damaged as error:
            earlier = [n for n in _accepted(history) if n < iteration and self.path(n).exists()]
            remedy = (
                f"delete the lines after iteration {earlier[-1]} from "
                f"{self.experiment / FILE_NAME} to go on from that model"
                if earlier
                else "give --retrain true"
            )
            raise UserError(f"{error}. Restore it, or {remedy}") from None

    def to_resume(self, history: History) -> Checkpoint:
        """The next iteration's own latest checkpoint, or else the last accepted model."""
        iteration = history.state.iteration
        if self.path(iteration).exists():
            try:
                return self._load(iteration)
            except Damaged as error:
                log.warning("%s; iteration %d starts again", error, iteration)
        start = self._load_accepted(history, history.last_accepted.iteration)
        return Checkpoint(start.learner, RunningTotals())

    def average(self, history: History, iterations: Sequence[int]) -> Mapping[str, Any]:
        """The first of these iterations' state, with the weights averaged over all of them."""
        state = self._load_accepted(history, iterations[0]).learner
        model = state["model"]
        totals = {name: part.double() for name, part in model.items() if part.is_floating_point()}
        for iteration in iterations[1:]:
            try:
                other = self._load(iteration).learner["model"]
            except Damaged as error:
                raise UserError(f"{error}; lower train.average_best to do without it") from None
            totals = {name: total + other[name] for name, total in totals.items()}
        for name, total in totals.items():
            model[name].copy_(total / len(iterations))
        return state

    def tidy(self, history: History, latest: int, best: Collection[int]) -> None:
        """Mark rejected checkpoints and delete unneeded ones. Safe to interrupt and to repeat."""
        atomic.remove_unfinished(self.folder)
        for record in history.records:
            if not record.accepted and self.path(record.iteration).exists():
                self.path(record.iteration).replace(self.path(record.iteration, rejected=True))
        wanted = {self.path(n) for n in (*_accepted(history)[-latest:], *best)}
        wanted.add(self.path(len(history.records)))
        wanted |= {self.path(r.iteration, rejected=True) for r in history.records if not r.accepted}
        for path in saved_checkpoints(self.experiment):
            if path not in wanted:
                path.unlink()


def _accepted(history: History) -> list[int]:
    return [record.iteration for record in history.records if record.accepted]
