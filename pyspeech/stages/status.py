"""Where a run stands, from its folder alone. Nothing is written."""

from collections.abc import Iterator
from pathlib import Path

from pyspeech import locks
from pyspeech.configuration import read_yaml
from pyspeech.errors import UserError
from pyspeech.jobs.logs import shows_success
from pyspeech.report.figures import read_headlines
from pyspeech.schedule.history import History
from pyspeech.schedule.timings import read_timings
from pyspeech.stages import events
from pyspeech.stages.train import TRAINING_LOCK
from pyspeech.tasks.experiment import CONFIG_FILE, RESULTS_FILE

_STAGES = ("data", "features", "targets", "train", "infer", "score")


def describe(folder: Path) -> str:
    if not (folder / CONFIG_FILE).is_file():
        raise UserError(f"{folder} is not an experiment: it has no {CONFIG_FILE}")
    # Read as it is: checking it would import a task of the user's own.
    schedule = read_yaml(folder / CONFIG_FILE)["schedule"]
    history, limit = History.read(folder), schedule["max_iterations"]
    state, *details = _state(folder, history.is_finished(limit))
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
        details += [f"{name}: {figure.name} {figure}" for name, figure in scored]
    return "\n  ".join([f"{folder}: {state}", *details])


def _state(folder: Path, trained: bool) -> Iterator[str]:
    logs = sorted((folder / "log").glob("[0-5]_*.log"), key=lambda path: path.stat().st_mtime_ns)
    latest = f"stage {logs[-1].name[0]} ({_STAGES[int(logs[-1].name[0])]})" if logs else None
    if any(locks.is_held(folder / name) for name in ("lock", TRAINING_LOCK)):
        yield f"running {latest}" if latest else "starting"
        yield from events.progress_in(folder / "log" / "events")
    elif logs and (failed := _failed(logs)):
        yield f"stopped in {latest}"
        lines = failed.read_text(encoding="utf-8", errors="replace").splitlines()
        yield from [line for line in lines if line.startswith("error: ")][-1:]
        yield f"see {failed}; the same run.sh command goes on from there"
    elif trained and (folder / RESULTS_FILE).exists():
        yield "finished"
    else:
        yield f"not running; the last work was in {latest}" if latest else "not running"


def _failed(logs: list[Path]) -> Path | None:
    """A log without a good end, among those of the last array of jobs."""
    work = logs[-1].name.partition(".")[0]
    own = (log for log in reversed(logs) if log.name.partition(".")[0] == work)
    return next((log for log in own if not shows_success(log)), None)
