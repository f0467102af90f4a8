"""The two families of schedule, behind the one interface that the training loop uses."""

import math
from dataclasses import dataclass, replace
from typing import Any, Protocol

from pyspeech.errors import UserError
from pyspeech.schedule import newbob, standard
from pyspeech.schedule.decision import Decision
from pyspeech.schedule.settings import NewbobSettings, ScheduleSettings

State = newbob.State | standard.State

STATES: dict[str, type[State]] = {"newbob": newbob.State, "standard": standard.State}
"""Each family's state, by the name that the history stores with it."""


class _Rules(Protocol):
    """A module of pure functions on its own kinds of settings and state."""

    def start(self, settings: Any, learning_rate: float, batch_size: int) -> State: ...

    def accepts(self, settings: Any, state: Any, cv: float) -> bool: ...

    def decide(self, settings: Any, state: Any, cv: float, accepted: bool) -> Decision[State]: ...

    def learning_rate(self, settings: Any, state: Any, done: float) -> float: ...


@dataclass(frozen=True)
class Schedule:
    """Whether to accept a model, and what the next iteration then trains with.

    `cv` is the watched metric: NaN if the model diverged, and None if it was not validated.
    """

    settings: ScheduleSettings

    @property
    def _rules(self) -> _Rules:
        if isinstance(self.settings, NewbobSettings):
            return newbob
        return standard

    def start(self, learning_rate: float, batch_size: int) -> State:
        return self._rules.start(self.settings, learning_rate, batch_size)

    def learning_rate(self, state: State, done: float) -> float:
        """The rate for the step that completes the share `done` of an iteration."""
        return self._rules.learning_rate(self.settings, state, done)

    def accepts(self, state: State, cv: float | None) -> bool:
        return cv is None or self._rules.accepts(self.settings, state, cv)

    def after_acceptance(self, state: State, cv: float | None) -> Decision[State]:
        """What follows if the model is accepted, whether or not `accepts` says so."""
        if cv is not None and not math.isfinite(cv):
            raise UserError(
                f"the script of stage 3 accepts iteration {state.iteration}, whose model has "
                "diverged; make its rule reject a CV value that is NaN"
            )
        return self._decide(state, cv, True)

    def after_rejection(self, state: State, cv: float | None) -> Decision[State]:
        """What follows if the model is rejected, whether or not `accepts` says so."""
        return self._decide(state, cv, False)

    def rebased(self, state: State, cv: float) -> State:
        """Forget the CV values so far: the labels have changed, and the model now scores `cv`."""
        if isinstance(state, standard.State):
            return replace(state, best=cv, since_best=0, on_plateau=0, recent=[])
        return replace(state, best=cv)

    def _decide(self, state: State, cv: float | None, accepted: bool) -> Decision[State]:
        if cv is None:
            return Decision(
                accepted, "not validated", replace(state, iteration=state.iteration + 1)
            )
        return self._rules.decide(self.settings, state, cv, accepted)
