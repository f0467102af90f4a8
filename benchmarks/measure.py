"""What the benchmarks share: the cost of some work, and a table of such costs."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

ONE_THREAD = {"OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


@dataclass(frozen=True)
class Cost:
    """Seconds on the clock and on all processors, and the peak memory of the largest process."""

    wall: float
    cpu: float
    megabytes: float | None = None

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(self.wall + other.wall, self.cpu + other.cpu, self.megabytes)

    def __truediv__(self, parts: float) -> "Cost":
        return Cost(self.wall / parts, self.cpu / parts, self.megabytes)

    def __sub__(self, other: "Cost") -> "Cost":
        return Cost(self.wall - other.wall, self.cpu - other.cpu, self.megabytes)


def of_call(work: Callable[[], object]) -> Cost:
    """Time a function of this process."""
    wall, cpu = time.perf_counter(), time.process_time()
    work()
    return Cost(time.perf_counter() - wall, time.process_time() - cpu)


def of_command(
    command: Sequence[str | Path],
    log: Path,
    *,
    folder: Path | None = None,
    environment: Mapping[str, str] = ONE_THREAD,
) -> Cost:
    """Run a program with its output in `log`. Its cost includes all that it waits for."""
    began = time.perf_counter()
    with log.open("w") as output:
        process = subprocess.Popen(
            command, cwd=folder, env={**os.environ, **environment}, stdout=output, stderr=output
        )
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        ending = "".join(log.read_text(errors="replace").splitlines(keepends=True)[-15:])
        raise SystemExit(f"{command[0]} failed. The end of {log}:\n{ending}")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Cost(time.perf_counter() - began, usage.ru_utime + usage.ru_stime, peak / 1e6)


def copy_recipe(name: str, folder: Path) -> None:
    """Run `pyspeech new`, with its log beside the copy."""
    of_command([sys.executable, "-m", "pyspeech", "new", name, folder], folder.with_suffix(".log"))


def compare(title: str, costs: Mapping[str, Cost], frames: int | None = None) -> None:
    """Print the costs of one piece of work, and how many times faster the first is than each."""
    ours = next(iter(costs.values()))
    width = max(map(len, [title, *costs]))
    rates = "  frames/CPU s" if frames else ""
    print(f"{title:{width}}    wall s     CPU s{rates}  wall ratio  CPU ratio")
    for name, cost in costs.items():
        rate = f"{frames / cost.cpu:14,.0f}" if frames else ""
        ratios = f"{cost.wall / ours.wall:12.2f}{cost.cpu / ours.cpu:11.2f}"
        print(f"{name:{width}}{cost.wall:10.2f}{cost.cpu:10.2f}{rate}{ratios * (cost is not ours)}")
    print(flush=True)


def compare_in_turns(
    title: str, runs: Mapping[str, Callable[[], Cost]], rounds: int, frames: int | None = None
) -> dict[str, list[Cost]]:
    """Compare mean costs. Taking turns shares out the changes of a machine's speed."""
    costs: dict[str, list[Cost]] = {name: [] for name in runs}
    for number in range(1, rounds + 1):
        for name, run in runs.items():
            costs[name].append(run())
        times = ", ".join(f"{name} {each[-1].wall:.2f}" for name, each in costs.items())
        print(f"Round {number}, wall s: {times}", flush=True)
    means = {name: sum(each, Cost(0, 0)) / rounds for name, each in costs.items()}
    compare(title, means, frames)
    return costs
