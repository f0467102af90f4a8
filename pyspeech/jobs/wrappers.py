"""The programs run.py, slurm.py and queue.py."""

import sys

from pyspeech.errors import UserError, describe
from pyspeech.jobs import cluster, local
from pyspeech.jobs.grid_engine import GridEngine
from pyspeech.jobs.lifetime import catching_interrupts
from pyspeech.jobs.request import parse, parse_options
from pyspeech.jobs.scheduler import Scheduler, SchedulerError
from pyspeech.jobs.slurm import Slurm

_SCHEDULERS: dict[str, type[Scheduler]] = {"slurm.py": Slurm, "queue.py": GridEngine}
NAMES = ("run.py", *_SCHEDULERS)

_USAGE = """\
usage: {name} [options] [JOB=1:N] LOG COMMAND...

Run COMMAND with bash, its output going to LOG, and wait for it. With a range, run it
once for each number, which replaces JOB in LOG and in COMMAND.

  --num-threads N    cores for each job
  --gpu N            GPUs for each job, which sees no others
  --max-jobs-run N   the most jobs to run at once
slurm.py and queue.py:
  --mem SIZE         memory, such as 4G
  --time H:MM:SS     time limit
  --config FILE      instead of conf/slurm.conf or conf/queue.conf; it may define more options
  -X VALUE           passed to sbatch or qsub
slurm.py:
  --nodes N          run COMMAND once on each of N nodes
  --requeue true     send SIGUSR1 before the time limit, and requeue on exit status 75
  --warn-seconds N   how long before the limit (120)

example: {name} JOB=1:4 exp/log/count.JOB.log sort data/text.JOB \\| wc -l"""


def main(name: str, *arguments: str) -> int:
    """Run a wrapper. Its status is 0 if every job succeeded, 2 if interrupted, and else 1."""
    if arguments in (("--help",), ("-h",)):
        print(_USAGE.format(name=name))
        return 0
    with catching_interrupts() as interrupts:
        try:
            request = parse(arguments)
            if name in _SCHEDULERS:
                cluster.run(_SCHEDULERS[name](request), interrupts)
            else:
                local.run(request, interrupts)
        except (UserError, OSError) as error:
            print(f"{name}: {describe(error)}", file=sys.stderr)
            return 1
    if interrupts:
        print(f"{name}: interrupted, so the jobs were cancelled", file=sys.stderr)
        return 2
    return 0


def cores_to_be_had(name: str, options: list[str], wanted: int) -> int:
    """Lower a request for cores to what a wrapper's config file and largest node allow."""
    if name not in _SCHEDULERS:
        return wanted
    scheduler = _SCHEDULERS[name](parse_options(options))
    if "num_threads" not in scheduler.site.flags:
        return 1
    try:
        return min(wanted, max(scheduler.node_sizes(), default=wanted))
    except (SchedulerError, OSError):
        return wanted


def check(name: str, options: list[str]) -> None:
    """Refuse options that a wrapper would refuse, and a scheduler that is not installed."""
    try:
        request = parse_options(options)
        if name in _SCHEDULERS:
            _SCHEDULERS[name](request)
    except UserError as error:
        raise UserError(f"{name}: {error}") from None
