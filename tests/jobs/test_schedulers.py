"""Config files, and answers that are hard to get from the real schedulers of tests/cluster."""

import time
from contextlib import nullcontext
from pathlib import Path

import pytest

from pyspeech.errors import UserError
from pyspeech.jobs import cluster
from pyspeech.jobs.grid_engine import GridEngine
from pyspeech.jobs.lifetime import Interrupts
from pyspeech.jobs.request import parse
from pyspeech.jobs.slurm import Slurm, time_limit
from pyspeech.jobs.submit import ask_for_cores

SITE = """\ufeff# Our site\r
command sbatch --export=PATH --account $ACCOUNT\r
option gpu=* -p gpu --gres=gpu:$0 --comment "on $0 cards"  # a comment
option gpu=0 -p shared
option mem=* --mem-per-cpu $0
option mem=0
option speed=fast --qos high
default gpu=0
"""


@pytest.fixture(autouse=True)
def programs(program, monkeypatch):
    monkeypatch.setenv("ACCOUNT", "speech")
    monkeypatch.delenv("SBATCH_TIMELIMIT", raising=False)
    for name in ("sbatch", "squeue", "scancel", "qsub", "qstat", "qdel"):
        program(name, "echo 7" if name in ("sbatch", "qsub") else f'echo "$@" >>{name}.calls')


def command(scheduler, options, config=None):
    if config is not None:
        Path("conf").mkdir(exist_ok=True)
        scheduler.usual_config.write_text(config, encoding="utf-8")
    return scheduler(parse([*options.split(), "x.JOB.log", "true"])).command


@pytest.mark.parametrize(
    ("options", "flags"),
    [
        ("", ["-p", "shared"]),
        ("--mem 0 -w n1", ["-p", "shared", "-w", "n1"]),
        ("--mem 1.5G", ["-p", "shared", "--mem-per-cpu", "1536M"]),
        ("--gpu 2", ["-p", "gpu", "--gres=gpu:2", "--comment", "on 2 cards"]),
        ("--max-jobs-run 2 JOB=3:9", ["-p", "shared", "--array=3-9%2"]),
        ("--requeue true", ["-p", "shared", "--requeue", "--signal=B:USR1@120"]),
        ("--nodes 2", ["-p", "shared", "--nodes=2", "--ntasks=2", "--ntasks-per-node=1"]),
    ],
)
def test_a_sites_config_turns_options_into_flags(options, flags):
    assert command(Slurm, options, SITE) == [
        "sbatch",
        "--export=PATH",
        "--account",
        "speech",
        *flags,
    ]


def test_built_in_configs_name_no_partition_and_pass_the_environment():
    options = "--gpu 1 --mem 2G --num-threads 4 --max-jobs-run 2 JOB=1:3"
    assert " ".join(command(Slurm, options)) == (
        "sbatch --export=ALL --nodes=1 --ntasks-per-node=1"
        " --gres=gpu:1 --mem-per-cpu=2G --cpus-per-task=4 --array=1-3%2"
    )
    assert " ".join(command(GridEngine, options)) == (
        "qsub -V -cwd -l gpu=1 -l mem_free=2G -pe smp 4 -t 1-3 -tc 2"
    )


@pytest.mark.parametrize(
    ("options", "config", "message"),
    [
        ("--gpus 1", SITE, r"no 'option gpus=' for --gpus \(did you mean --gpu\?\)"),
        ("--speed slow", SITE, "allows --speed fast, not 'slow'"),
        ("--requeue yes", SITE, "true or false"),
        ("", "option mem=0", "needs a line such as 'command sbatch'"),
        ("", "command sbatch\n\nmem 4G", r"conf/slurm\.conf, line 3: cannot read 'mem 4G'"),
        ("", "command sbatch 'open", "line 1"),
    ],
)
def test_bad_options_and_configs_are_refused(options, config, message):
    with pytest.raises(UserError, match=message):
        command(Slurm, options, config)


@pytest.mark.parametrize(
    ("flags", "seconds"),
    [
        ("-t 5", 300),
        ("-t0:10", 60),
        ("--time 4:0:0 --time=1:30:00 --time-min=1", 5400),
        ("--time 1-2", 93600),
        ("--time 1-2:3", 93780),
        ("--time 0", None),
        ("--time UNLIMITED", None),
        ("", None),
    ],
)
def test_slurms_time_formats(flags, seconds):
    assert time_limit(["sbatch", *flags.split()]) == seconds


def test_the_warning_comes_later_under_a_short_limit():
    assert command(Slurm, "--requeue true --time 2")[-1] == "--signal=B:USR1@30"
    assert command(Slurm, "--requeue true --time 60 --warn-seconds 600")[-1].endswith("@600")


@pytest.mark.parametrize(
    ("log", "script"),
    [
        ("e/log/x.JOB.log", "e/q/x.sh"),
        ("/e/x.1.JOB.log", "/e/q/x.1.sh"),
        ("e/JOB/log/x.log", "e/q/x.sh"),
        ("JOB/x.log", "q/x.sh"),
        ("log/JOB.log", "q/log.sh"),
        ("JOB", "q/job.sh"),
    ],
)
def test_the_job_script_lies_where_kaldis_does(log, script):
    assert cluster.script_path(parse(["JOB=1:2", log, "true"])) == Path(script)


@pytest.fixture
def impatient(monkeypatch):
    for name in ("_LOOK_SECONDS", "_FIRST_QUERY_SECONDS"):
        monkeypatch.setattr(cluster, name, 0.01)
    return lambda *options, kind=Slurm: cluster.run(
        kind(parse([*options, "x.log", "true"])), Interrupts()
    )


def test_a_job_that_can_never_start_is_cancelled(program, impatient):
    program("squeue", "echo N/A PENDING PartitionTimeLimit")
    with pytest.raises(UserError, match=r"cannot start \(PartitionTimeLimit\)"):
        impatient()
    assert Path("scancel.calls").read_text() == "7\n"


def test_a_job_killed_for_memory_is_a_failure(program, impatient):
    program("squeue", "cd q/x.*/ && echo 137 >1; echo N/A OUT_OF_MEMORY None")
    with pytest.raises(UserError, match="The job was killed for using too much memory"):
        impatient()


def test_a_short_outage_is_waited_out(program, impatient):
    program("squeue", "test -e asked && cd q/x.*/ && echo 0 >1; touch asked; exit 1")
    impatient()
    assert not Path("scancel.calls").exists()


def test_a_long_outage_is_a_failure(program, impatient, monkeypatch):
    monkeypatch.setattr(cluster, "_OUTAGE_SECONDS", 0)
    program("squeue", "echo no controller >&2; exit 1")
    with pytest.raises(UserError, match="no controller"):
        impatient()


def answers(program, name, *replies):
    """Make a program run each of these lines of shell in turn, and then the last one always."""
    cases = "".join(f"{number}) {reply};; " for number, reply in enumerate(replies[:-1], 1))
    program(name, f"echo >>asked; case $(($(wc -l <asked))) in {cases}*) {replies[-1]};; esac")


def status(value):
    return f"(cd q/x.*/ && echo {value} >1)"


@pytest.fixture
def slow_minutes(monkeypatch):
    """Make each question to the scheduler take ten seconds on the wrapper's clock."""

    class Clock:
        sleep = staticmethod(time.sleep)

        def monotonic(self):
            asked = Path("asked")
            return time.monotonic() + (10 * len(asked.read_text()) if asked.exists() else 0)

    monkeypatch.delenv("PYSPEECH_NFS_SECONDS", raising=False)
    monkeypatch.setattr(cluster, "time", Clock())


@pytest.mark.parametrize(
    ("kind", "name", "ended"),
    [(GridEngine, "qstat", "echo '<job_info/>'"), (Slurm, "squeue", "true")],
)
def test_a_status_that_nfs_hides_for_70_s_is_waited_for(
    kind, name, ended, program, impatient, slow_minutes
):
    answers(program, name, *[ended] * 7, f"{ended}; {status(0)}")
    impatient(kind=kind)
    assert len(Path("asked").read_text()) == 8


@pytest.mark.parametrize("state", ["FAILED", "TIMEOUT", "PREEMPTED"])
def test_a_saved_job_is_requeued_though_its_status_is_late(state, program, impatient, slow_minutes):
    ended = f"echo N/A {state} None"
    answers(program, "squeue", *[ended] * 7, f"{ended}; {status(75)}", status(0))
    program("scontrol", 'echo "$@" >>scontrol.calls')
    impatient("--requeue", "true")
    assert Path("scontrol.calls").read_text() == "requeue 7\n"


@pytest.mark.parametrize(
    ("state", "message", "waits"),
    [("COMPLETED", "left no status", True), ("CANCELLED", "was cancelled", False)],
)
def test_a_status_that_never_comes_is_a_failure(
    state, message, waits, program, impatient, slow_minutes
):
    answers(program, "squeue", f"echo N/A {state} None")
    with pytest.raises(UserError, match=message):
        impatient()
    assert len(Path("asked").read_text()) in ((9, 10) if waits else (1,))


def test_a_status_that_is_still_empty_is_read_again(program, impatient):
    answers(program, "squeue", status("''"), status(0))
    impatient()
    assert not Path("scancel.calls").exists()


@pytest.mark.parametrize("text", ["soon", "-1", "1.5", "86401", "9" * 30])
def test_a_bad_wait_is_refused(text, monkeypatch):
    monkeypatch.setenv("PYSPEECH_NFS_SECONDS", text)
    with pytest.raises(UserError, match="PYSPEECH_NFS_SECONDS must be a whole number of seconds"):
        command(Slurm, "")


@pytest.mark.parametrize(
    ("limits", "starts"),
    [
        ("MaxNodes=UNLIMITED MinNodes=0 TotalNodes=2", True),
        ("MaxNodes=1 MinNodes=0 TotalNodes=9", False),
        ("MaxNodes=UNLIMITED MinNodes=4 TotalNodes=9", False),
    ],
)
def test_a_job_waits_for_drained_nodes_if_its_partition_could_hold_it(
    limits, starts, program, impatient
):
    pending = "echo N/A PENDING PartitionNodeLimit"
    answers(program, "squeue", pending, "echo gpu", pending, status(0))
    program("scontrol", f'test "$*" = "show partition gpu" && echo PartitionName=gpu {limits}')
    with nullcontext() if starts else pytest.raises(UserError, match="PartitionNodeLimit"):
        impatient("--nodes", "2")
    assert Path("scancel.calls").exists() != starts


@pytest.mark.parametrize("bad_nodes", [3, 4])
def test_a_job_that_a_node_failed_to_launch_is_released_three_times(bad_nodes, program, impatient):
    held = "echo N/A PENDING launch failed requeued held"
    answers(program, "squeue", *[held] * bad_nodes, status(0))
    program("scontrol", 'echo "$@" >>scontrol.calls')
    with nullcontext() if bad_nodes == 3 else pytest.raises(UserError, match="launch failed"):
        impatient()
    assert Path("scontrol.calls").read_text() == "release 7\n" * 3


@pytest.mark.parametrize(
    ("cmd", "least", "wanted", "cores"),
    [
        ("run.py", 1, 0, None),
        ("run.py", 3, 0, 3),
        ("slurm.py", 2, 8, 8),
        ("slurm.py", 8, 32, 24),
        ("queue.py", 2, 8, 8),
        ("slurm.py --num-threads=16", 2, 8, None),
        ("queue.py -pe threads 2", 2, 8, None),
        ("slurm.py --config no-threads.conf", 1, 4, None),
    ],
)
def test_cores_are_asked_for_where_the_site_has_them(cmd, least, wanted, cores, program):
    program("sinfo", "echo '128 (null)'; echo 24 gpu:v100:8; echo 12 gpu:2")
    Path("no-threads.conf").write_text(SITE, encoding="utf-8")
    assert ask_for_cores(cmd, least, wanted) == (["--num-threads", str(cores)] if cores else [])


@pytest.mark.parametrize(("consumable", "options"), [("YES", []), ("JOB", ["--num-threads", "4"])])
def test_no_cores_are_added_where_each_slot_would_take_a_gpu(consumable, options, program):
    program("qconf", f"echo 'gpu    g    INT    <=    YES    {consumable}    0    0'")
    program("qstat", "echo '<slots_total>16</slots_total>'")
    assert ask_for_cores("queue.py", 1, 4) == options
