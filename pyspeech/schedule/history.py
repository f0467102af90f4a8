"""`history.jsonl`: a line per iteration. An iteration is real once its line is there.

It holds no times, so an interrupted run writes the same bytes as an unbroken one.
"""

import json
import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from pyspeech.errors import UserError
from pyspeech.schedule.rules import STATES, State
from pyspeech.schedule.settings import ScheduleSettings
from pyspeech.storage import atomic
from pyspeech.storage.records import Damaged, Format
from pyspeech.storage.textfile import read_lines


def _name_the_schedule(fields: dict[str, Any]) -> dict[str, Any]:
    """Version 1 did not store the schedule's family. Only newbob's state has `halving`."""
    return {**fields, "schedule": "newbob" if "halving" in fields["next"] else "standard"}


FORMAT = Format("history", 2, (_name_the_schedule,))
FILE_NAME = "history.jsonl"


def listed(metrics: Mapping[str, float]) -> str:
    return " ".join(f"{name} {value:#.4g}" for name, value in metrics.items())


@dataclass(frozen=True)
class Record:
    """One iteration: what it trained with, what it reached, and what follows."""

    iteration: int
    learning_rate: float
    batch_size: int
    data_fraction: float
    cv: float
    """NaN if the model diverged, or was not validated."""
    accepted: bool
    reason: str
    cv_figures: Mapping[str, float]
    train_losses: Mapping[str, float]
    steps: int
    skipped_steps: int
    next: State
    realigned_cv: float | None = None
    """If a realignment followed: the last accepted model's CV value on the new labels."""

    def line(self, seconds: float) -> str:
        """The iteration in one line, for a person."""
        parts = [f"iteration {self.iteration:2d}"]
        if self.iteration:
            parts += [
                f"rate {self.learning_rate:.3g} batch {self.batch_size} "
                f"data {self.data_fraction:.0%}",
                f"train {listed(self.train_losses)}",
            ]
        verdict = "accepted" if self.accepted else "REJECTED"
        if self.cv_figures:
            parts.append(f"cv {listed(self.cv_figures)}")
        parts += [f"{verdict}: {self.reason}", f"{seconds:.0f} s"]
        if self.skipped_steps:
            parts.append(f"{self.skipped_steps} of {self.steps} steps skipped")
        return " | ".join(parts)


@dataclass(frozen=True)
class History:
    records: tuple[Record, ...] = ()

    @property
    def state(self) -> State:
        """What the next iteration trains with."""
        return self.records[-1].next

    @property
    def last_accepted(self) -> Record:
        return next(record for record in reversed(self.records) if record.accepted)

    @property
    def best(self) -> Record:
        """The model that the schedule holds best. Under newbob, the last accepted one."""
        return next(r for r in reversed(self._comparable) if r.cv == self.state.best)

    @property
    def realigned_before(self) -> int:
        """The first iteration on the latest realignment's labels, or 0 if there was none."""
        return max(
            (r.next.iteration for r in self.records if r.realigned_cv is not None), default=0
        )

    @property
    def _comparable(self) -> list[Record]:
        """The accepted models that have a CV value on the latest labels, with that value."""
        found: list[Record] = []
        for record in self.records:
            if record.accepted:
                found.append(record)
            if record.realigned_cv is not None:
                found = [replace(found[-1], cv=record.realigned_cv)]
        return found

    @property
    def steps(self) -> int:
        """The steps of all iterations, rejected ones included."""
        return sum(record.steps for record in self.records)

    def best_iterations(self, count: int, schedule: ScheduleSettings) -> list[int]:
        """The best, then the next best of those that were trained, validated and accepted."""
        best = self.best
        rest = [
            r for r in self._comparable if r.cv_figures and r.iteration not in (0, best.iteration)
        ]
        rest.sort(key=lambda record: schedule.score(record.cv), reverse=True)
        return [record.iteration for record in (best, *rest)][:count]

    def is_finished(self, max_iterations: int) -> bool:
        if not self.records:
            return False
        return self.state.converged or self.state.iteration > max_iterations

    def adding(self, record: Record) -> "History":
        return History((*self.records, record))

    def append_last(self, folder: Path) -> None:
        """Add the last record to the file, whose earlier lines stay exactly as they are."""
        path, record = folder / FILE_NAME, self.records[-1]
        earlier = [line for _, line in read_lines(path)] if len(self.records) > 1 else []
        family = next(name for name, kind in STATES.items() if isinstance(record.next, kind))
        fields = {**_to_json(asdict(record)), "schedule": family}
        if record.realigned_cv is None:
            del fields["realigned_cv"]
        lines = [*earlier[: len(self.records) - 1], json.dumps(FORMAT.tag(fields))]
        atomic.write_text(path, "".join(f"{line}\n" for line in lines))

    @classmethod
    def read(cls, folder: Path) -> "History":
        """Read an experiment's history, which is empty before training begins."""
        path = folder / FILE_NAME
        records = []
        for number, line in read_lines(path) if path.exists() else ():
            try:
                records.append(_from_json(FORMAT.untag(json.loads(line), f"{path}:{number}")))
            except (Damaged, ValueError, TypeError, KeyError):
                raise UserError(
                    f"{path}:{number}: damaged; delete this line and those after it, "
                    "and training goes on from the line before"
                ) from None
        return cls(tuple(records))


def _to_json(value: Any) -> Any:
    """JSON has no NaN or infinity: a diverged metric is null."""
    if isinstance(value, dict):
        return {key: _to_json(item) for key, item in value.items()}
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _from_json(fields: dict[str, Any]) -> Record:
    def number(value: float | None) -> float:
        return math.nan if value is None else value

    fields["cv"] = number(fields["cv"])
    fields["cv_figures"] = {name: number(value) for name, value in fields["cv_figures"].items()}
    fields["next"] = STATES[fields.pop("schedule")](**fields["next"])
    return Record(**fields)
