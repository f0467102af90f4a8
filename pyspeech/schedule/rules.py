"""The two families of schedule, behind one interface."""

from typing import Any, Protocol

from pyspeech.schedule import newbob, onward
from pyspeech.schedule.decision import Decision
from pyspeech.schedule.settings import NewbobSettings, ScheduleSettings

State = newbob.State | onward.State


class Rules(Protocol):
    """A module of pure functions on its own kinds of settings and state."""

    def start(self, settings: Any, learning_rate: float, batch_size: int) -> State: ...

    def decide(self, settings: Any, state: Any, cv: float) -> Decision[State]: ...

    def learning_rate(self, settings: Any, state: Any, done: float) -> float: ...


def rules_of(settings: ScheduleSettings) -> Rules:
    if isinstance(settings, NewbobSettings):
        return newbob
    return onward


def state_from(fields: dict[str, Any]) -> State:
    return newbob.State(**fields) if "halving" in fields else onward.State(**fields)
