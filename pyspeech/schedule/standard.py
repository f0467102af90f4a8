"""The standard schedules and early stopping. They keep the latest model even if it is worse."""

import math
from dataclasses import dataclass, field, replace
from typing import ClassVar

from pyspeech.schedule.decision import Decision
from pyspeech.schedule.settings import PlateauSettings, StandardScheduleSettings


@dataclass(frozen=True)
class State:
    """What the next iteration trains with, and all that these schedules remember."""

    data_fraction: ClassVar[float] = 1.0
    subset: ClassVar[int] = 1

    iteration: int
    learning_rate: float
    """The rate that the schedule's curve multiplies."""
    batch_size: int
    best: float | None = None
    since_best: int = 0
    on_plateau: int = 0
    """Validations without a new best that count towards the next learning-rate decay."""
    recent: list[float] = field(default_factory=list)
    """The latest CV values, for `stop_rebound`."""
    converged: bool = False


def start(settings: StandardScheduleSettings, learning_rate: float, batch_size: int) -> State:
    return State(0, learning_rate, batch_size)


def accepts(settings: StandardScheduleSettings, state: State, cv: float) -> bool:
    """Only a model that has diverged is rejected."""
    return math.isfinite(cv)


def decide(
    settings: StandardScheduleSettings, state: State, cv: float, accepted: bool
) -> Decision[State]:
    """The next state, given the CV value of `state.iteration`."""
    after = replace(state, iteration=state.iteration + 1)
    if accepted and settings.stop_rebound:
        after = replace(after, recent=[*state.recent, cv][-settings.stop_rebound :])
    if state.best is None:
        return Decision(True, "untrained", replace(after, best=cv))
    if accepted and settings.score(cv) > settings.score(state.best):
        return Decision(True, "best so far", replace(after, best=cv, since_best=0, on_plateau=0))

    after = replace(after, since_best=state.since_best + 1)
    if after.since_best == settings.stop_patience:
        return Decision(accepted, "no gain, stopping", replace(after, converged=True))
    if _rebounds(settings, after.recent):
        return Decision(accepted, "a rebound, stopping", replace(after, converged=True))

    if isinstance(settings, PlateauSettings) and state.iteration >= settings.start_iteration:
        if state.on_plateau == settings.patience:
            after = replace(
                after, on_plateau=0, learning_rate=state.learning_rate * settings.factor
            )
            return Decision(accepted, f"no gain, rate x {settings.factor:.3g}", after)
        after = replace(after, on_plateau=state.on_plateau + 1)
    return Decision(accepted, "no gain", after)


def learning_rate(settings: StandardScheduleSettings, state: State, done: float) -> float:
    return state.learning_rate


def _rebounds(settings: StandardScheduleSettings, recent: list[float]) -> bool:
    if len(recent) != settings.stop_rebound:
        return False
    *earlier, latest = map(settings.score, recent)
    return latest < min(earlier)
