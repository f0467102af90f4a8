"""Where a run stands, from its folder alone. Nothing is written."""

from collections.abc import Iterator
from pathlib import Path

from pyspeech.configuration import read_yaml
from pyspeech.errors import UserError
from pyspeech.experiment.layout import (
    CONFIG_FILE,
    DECODE,
    RESULTS_FILE,
    SHARED,
    SWEEP,
    cross_validations,
    folds_of,
    sweep_points,
)
from pyspeech.experiment.state import State
from pyspeech.report.metrics import read_headlines
from pyspeech.schedule.history import History
from pyspeech.schedule.timings import read_timings
from pyspeech.stages import messages
from pyspeech.stages.trained import TRAINING_LOCK
from pyspeech.storage import locks


def runs_in(folder: Path) -> list[Path]:
    """An experiment with its sweep's points, its folds and its decodings, as far as they began."""
    found = [folder]
    for home in (folder, folder / SWEEP, *cross_validations(folder)):
        if not ((state := State.read(home / SHARED)) and state.done):
            found.append(home / SHARED)
        found += [*sweep_points(home), *folds_of(home)]
    found += sorted(folder.glob(f"{DECODE}/*"))
    return [run for run in found if (run / CONFIG_FILE).is_file()]


def describe(folder: Path) -> str:
    if not (folder / CONFIG_FILE).is_file():
        raise UserError(f"{folder} is not an experiment: it has no {CONFIG_FILE}")
    # Read as it is: checking it would import a task of the user's own.
    schedule = read_yaml(folder / CONFIG_FILE)["schedule"]
    history, limit = History.read(folder), schedule["max_iterations"]
    state, *details = _state(folder)
    if history.records:
        last, best = history.records[-1], history.best
        seconds = {timing.iteration: timing.seconds for timing in read_timings(folder)}
        details.append(last.line(seconds.get(last.iteration, 0)))
        details.append(
            f"{last.iteration} of at most {limit} iterations; the best is {best.iteration}, "
            f"with CV {schedule['metric']} {best.cv:#.4g}"
        )
    if state == "finished":
        scored = read_headlines(folder).items()
        details += [f"{name}: {main.name} {main}" for name, main in scored]
    return "\n  ".join([f"{folder}: {state}", *details])


def _state(folder: Path) -> Iterator[str]:
    state = State.read(folder)
    if any(locks.is_held(folder / name) for name in ("lock", TRAINING_LOCK)):
        yield f"running {state.stage}" if state and not state.done else "running"
        yield from messages.progress_in(messages.folder_of(folder))
    elif state and not state.done:
        yield f"{'failed' if state.error else 'interrupted'} in {state.stage}"
        yield from (state.error or "run.sh goes on from there").splitlines()
    elif (folder / RESULTS_FILE).exists():
        yield "finished"
    else:
        yield f"not running; {state.stage} is done" if state else "not started"
