import os
import signal
import sys
from pathlib import Path

import psutil
import pytest

from pyspeech.jobs import lifetime

CALLER = """
import sys
from pathlib import Path
from pyspeech.jobs.submit import submit
submit(sys.argv[1], Path("x.JOB.log"), [sys.executable, "-S", "job.py"], jobs=2)
"""

# The job ignores SIGTERM, as do its children. Like torchrun, it can give one a new session.
JOB = """
import os, signal, subprocess
signal.signal(signal.SIGTERM, signal.SIG_IGN)
children = [subprocess.Popen(["sleep", "60"], start_new_session=new) for new in (False, {detach})]
with open("pids", "a") as pids:
    print(os.getpid(), *(child.pid for child in children), file=pids)
children[0].wait()
"""


@pytest.mark.parametrize("cmd", ["run.py --max-jobs-run 2", "run.pl"])
@pytest.mark.parametrize("victim", ["caller", "caller's group", "wrapper", "wrapper's group"])
def test_jobs_and_their_descendants_end_after_sigkill(cmd, victim, run_pl, start, pids, all_end):
    # There the job's parents and its guard all die at once, and nobody knows of a new session.
    untraceable = (cmd, victim) == ("run.pl", "wrapper's group")
    Path("job.py").write_text(JOB.format(detach=not untraceable))
    caller = start("-c", CALLER, cmd)
    pids(6)
    family = psutil.Process(caller.pid).children(recursive=True)
    (wrapper,) = (
        child
        for child in psutil.Process(caller.pid).children()
        if lifetime.__file__ not in child.cmdline()
    )
    pid = caller.pid if victim.startswith("caller") else wrapper.pid
    os.kill(-os.getpgid(pid) if victim.endswith("group") else pid, signal.SIGKILL)
    assert all_end([process.pid for process in family])
    assert caller.wait(30) != 0


def test_a_process_dies_with_its_parent(start, pids, all_end):
    Path("child.py").write_text(
        "import os, time, pathlib\n"
        "from pyspeech.jobs.lifetime import die_with_parent\n"
        "die_with_parent()\n"
        "pathlib.Path('pids').write_text(str(os.getpid()))\n"
        "time.sleep(60)\n"
    )
    parent = start("-c", f"import subprocess; subprocess.run([{sys.executable!r}, 'child.py'])")
    child = pids(1)
    parent.kill()
    assert all_end(child)


def test_an_interrupt_turns_urgent_when_its_grace_is_over(monkeypatch):
    with lifetime.catching_interrupts() as interrupts:
        signal.raise_signal(signal.SIGTERM)
    assert interrupts
    assert not interrupts.urgent
    monkeypatch.setattr(lifetime, "GRACE_SECONDS", -1)
    assert interrupts.urgent


@pytest.mark.skipif(not os.path.exists("/bin/ps"), reason="ps is not installed")
def test_processes_are_listed_without_proc_as_on_macos(monkeypatch):
    monkeypatch.setattr(os.path, "exists", lambda _: False)
    assert (os.getpid(), os.getppid(), os.getpgrp()) in list(lifetime._processes())
