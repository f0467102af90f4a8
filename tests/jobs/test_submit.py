import json
import signal
import sys
from pathlib import Path

import pytest

from pyspeech.errors import UserError
from pyspeech.jobs.submit import JOB, JobFailed, check_wrapper, submit

AWKWARD = [
    *["", " ", "a b", "it's", 'a "b"', """'a' "b" c""", "\\", "a\\ b", "line\nbreak\t"],
    *["$(touch ran)", "`touch ran`", "a $HOME", "*", "~", "#", "|", ";", ">x", "{a,b}", "!"],
    *["é à", "a\u00a0b", "\udcff", "/data/JOBS/JOB_", "JOB=1:2", "--x=y"],
]
RECORD = "import json, sys; json.dump(sys.argv[2:], open(f'arguments.{sys.argv[1]}', 'w'))"


@pytest.mark.parametrize("cmd", ["run.py", "run.pl --mem 1G"])
def test_arguments_reach_the_program_unchanged(cmd, run_pl, folder):
    log = folder / "my JOB" / "log" / "JOBS.JOB.log"
    submit(cmd, log, [sys.executable, "-c", RECORD, JOB, *AWKWARD], jobs=2)
    assert json.loads(Path("arguments.2").read_text()) == AWKWARD
    assert sorted(path.name for path in log.parent.iterdir()) == ["JOBS.1.log", "JOBS.2.log"]
    assert sorted(path.name for path in folder.iterdir()) == [
        "arguments.1",
        "arguments.2",
        "my JOB",
    ]


@pytest.mark.parametrize("cmd", ["run.py", "run.pl"])
def test_a_failure_shows_the_end_of_the_failed_log_once(cmd, run_pl):
    command = ["sh", "-c", "echo says $(($0 * 11)); test $0 != 2", JOB]
    with pytest.raises(JobFailed, match=r"1 / 3 failed, log is in a b/x\.\*\.log") as failure:
        submit(cmd, Path("a b/x.JOB.log"), command, jobs=3)
    assert str(failure.value).count("says 22") == 1
    assert "says 11" not in str(failure.value)


def test_a_wrapper_that_fails_silently_is_named_and_no_old_log_is_shown(program):
    program("mute.pl", "exit 3")
    Path("x.log").write_text("an earlier run")
    with pytest.raises(JobFailed, match=r"^mute\.pl ended with status 3$"):
        submit("mute.pl", Path("x.log"), ["true"])


def test_the_caller_is_polled_while_the_job_runs():
    command = ["sh", "-c", "for i in $(seq 300); do test -e polled && exit; sleep 0.1; done; false"]
    submit("run.py", Path("x.log"), command, on_poll=Path("polled").touch)
    assert "Ended (code 0)" in Path("x.log").read_text()


def test_an_error_while_polling_ends_the_job(pids, all_end):
    with pytest.raises(ZeroDivisionError):
        command = ["sh", "-c", "echo $$ >pids; sleep 60"]
        submit("run.py", Path("x.log"), command, on_poll=lambda: pids(1)[0] / 0)
    assert all_end(pids(1))


@pytest.mark.parametrize(("cmd", "number"), [("run.py", signal.SIGINT), ("run.pl", signal.SIGTERM)])
def test_an_interrupt_waits_for_the_job_to_save(cmd, number, run_pl, start, pids):
    Path("job").write_text(
        "trap 'sleep 0.5; touch saved; exit 75' TERM; sleep 60 & echo $$ >pids; wait"
    )
    call = f"submit({cmd!r}, Path('x.log'), ['bash', 'job'])"
    caller = start("-c", f"from pyspeech.jobs.submit import Path, submit; {call}")
    pids(1)
    caller.send_signal(number)
    assert caller.communicate(timeout=30)[1].endswith("KeyboardInterrupt\n")
    assert Path("saved").exists()


def test_only_slurm_py_is_told_of_requeueing_and_nodes(program):
    Path("slurm.py").write_text("import sys; print(*sys.argv[1:], file=open('told', 'a'))")
    program("slurm.pl", 'echo "$@" >>told')
    log = Path("x.log")
    submit("./slurm.py --mem 4G", log, ["true"], options=["--gpu", "1"], requeue=True, nodes=2)
    submit("slurm.pl", log, ["true"], requeue=True)
    assert Path("told").read_text().splitlines() == [
        "--mem 4G --gpu 1 --requeue true --nodes 2 x.log true",
        "x.log true",
    ]


@pytest.mark.parametrize("cmd", ["utils/run.py", "site.pl", "utils/site.pl"])
def test_wrappers_are_found_in_utils(cmd, run_pl):
    Path("utils").mkdir()
    run_pl.rename("utils/site.pl")
    submit(cmd, Path("x.log"), ["touch", "ran"])
    assert Path("ran").exists()


@pytest.mark.parametrize(
    ("cmd", "nodes", "message"),
    [
        ("", 1, "cannot read the queue command"),
        ("run.py 'open", 1, "cannot read the queue command"),
        ("run.py --mem", 1, "--mem needs a value"),
        ("run.py stray", 1, "expected an option, not 'stray'"),
        ("absent.pl", 1, "absent.pl is missing"),
        ("elsewhere/run.py", 1, "elsewhere/run.py is missing"),
        ("slurm.py", 1, "sbatch is not on PATH"),
        ("queue.py", 1, "qsub is not on PATH"),
        ("slurm.py --config absent.conf", 1, "absent.conf: No such file"),
        ("queue.py", 2, "cannot run a job on 2 nodes"),
    ],
)
def test_an_unusable_wrapper_is_refused_early(cmd, nodes, message, monkeypatch):
    monkeypatch.setenv("PATH", "/nowhere")
    with pytest.raises(UserError, match=message):
        check_wrapper(cmd, nodes=nodes)
