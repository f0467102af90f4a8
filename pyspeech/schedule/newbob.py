"""Newbob: reject a worse model, lower the rate, grow the batch.

Pure functions from a state and a cross-validation value to the next state.
"""

import math
from dataclasses import dataclass, replace

from pyspeech.schedule.decision import Decision
from pyspeech.schedule.settings import NewbobSettings


@dataclass(frozen=True)
class State:
    """What the next iteration trains with, and all that newbob remembers."""

    iteration: int
    learning_rate: float
    batch_size: int
    halving_factor: float
    data_fraction: float = 1.0
    subset: int = 1
    """The iteration whose random subset of the utterances this one uses."""
    best: float | None = None
    halving: bool = False
    rejections: int = 0
    converged: bool = False


def start(settings: NewbobSettings, learning_rate: float, batch_size: int) -> State:
    """The state of iteration 0, which only validates the untrained model."""
    return State(0, learning_rate, batch_size, settings.halving_factor)


def accepts(settings: NewbobSettings, state: State, cv: float) -> bool:
    """Accept a model that beats the best so far, or is within `keep_rate_iterations`."""
    is_excused = settings.accept_worse_in_opening and _is_opening(settings, state, cv)
    if state.best is None or is_excused:
        return True
    return _gain(settings, state.best, cv) > 0


def decide(settings: NewbobSettings, state: State, cv: float, accepted: bool) -> Decision[State]:
    """The next state, once the model that `state.iteration` trained is accepted or rejected."""
    if state.best is None:
        return Decision(True, "untrained", replace(state, iteration=1, best=cv))
    gain = _gain(settings, state.best, cv)
    after = _accept(settings, state, cv) if accepted else _reject(state)
    after = _advance(settings, after, keep_subset=not accepted and gain < 0)
    if accepted and _is_opening(settings, state, cv):
        return Decision(True, "opening iteration", after)

    # A rejection is itself a reason to stop under `nerv`; Kaldi first tries a lower rate.
    halving = after.halving if settings.rule == "nerv" else state.halving
    survived = not accepted and after.rejections <= settings.rejections_to_survive
    may_stop = state.iteration > settings.min_iterations and not survived
    change = f"gain {gain:.3g}" if accepted or gain > 0 else "no gain"
    if halving and gain < settings.stop_below and may_stop:
        return Decision(accepted, f"{change}, stopping", replace(after, converged=True))

    slowing = gain < settings.start_halving_below and state.iteration >= settings.min_halving
    if after.halving or slowing:
        return Decision(
            accepted, f"{change}, rate x {after.halving_factor:.3g}", _halve(settings, after)
        )
    return Decision(accepted, change, after)


def learning_rate(settings: NewbobSettings, state: State, done: float) -> float:
    """The learning rate of the step that completes the fraction `done` of an iteration."""
    if state.iteration > settings.warmup_iterations:
        return state.learning_rate
    return state.learning_rate * (state.iteration - 1 + done) / settings.warmup_iterations


def _is_opening(settings: NewbobSettings, state: State, cv: float) -> bool:
    return state.iteration <= settings.keep_rate_iterations and math.isfinite(cv)


def _gain(settings: NewbobSettings, best: float, cv: float) -> float:
    if not math.isfinite(cv):
        return -math.inf
    gain = settings.score(cv) - settings.score(best)
    return gain / abs(best) if settings.relative and best else gain


def _accept(settings: NewbobSettings, state: State, cv: float) -> State:
    grown = min(state.batch_size + settings.batch_growth, settings.max_batch_size)
    return replace(state, best=cv, batch_size=max(state.batch_size, grown))


def _reject(state: State) -> State:
    return replace(state, halving=True, rejections=state.rejections + 1)


def _advance(settings: NewbobSettings, state: State, keep_subset: bool) -> State:
    following = state.iteration + 1
    if keep_subset:
        return replace(state, iteration=following)
    angle = min(settings.data_fraction_angle * state.iteration, 90.0)
    share = max(settings.min_data_fraction, math.cos(math.radians(angle)))
    return replace(state, iteration=following, subset=following, data_fraction=share)


def _halve(settings: NewbobSettings, state: State) -> State:
    factor = state.halving_factor
    lowered = max(settings.min_halving_factor, factor - settings.halving_factor_step)
    return replace(
        state,
        halving=True,
        learning_rate=state.learning_rate * factor,
        halving_factor=min(factor, lowered),
    )
