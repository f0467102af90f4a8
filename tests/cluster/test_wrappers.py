import json
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from pyspeech.jobs.submit import JOB, JobFailed, ask_for_cores, submit

pytestmark = pytest.mark.cluster

UTILS = Path(__file__).parents[2] / "utils"
LOG = Path("exp é/log/1_job.log")
ARRAY_LOG = LOG.with_suffix(".JOB.log")

# Saves when signalled, more slowly on later nodes, and finishes when it finds what it saved.
TRAINING = """
rank=${PYSPEECH_NODE_RANK:-0}
if [ -e "saved.$rank" ]; then echo "resumed $rank"; exit; fi
trap 'trap "" TERM; sleep $((1 + rank)); touch "saved.$rank"; exit 75' USR1 TERM
touch "started.$rank"
# A scheduler may signal the child first, and its end must not be the script's.
for _ in {1..300}; do sleep 1 & wait $!; done
"""

KALDI_SLURM_CONF = """
command sbatch --export=PATH --ntasks-per-node=1
option num_threads=* --cpus-per-task $0
default gpu=0
option gpu=0 -p main
option gpu=* -p main --gres=gpu:$0 --time 4:0:0
"""


@pytest.fixture(autouse=True)
def recipe(tmp_path, monkeypatch):
    folder = tmp_path / "ma recette é, 100%j"
    (folder / "conf").mkdir(parents=True)
    (folder / "train").write_text(TRAINING)
    monkeypatch.chdir(folder)


@pytest.fixture
def start():
    started = []

    def start(*arguments):
        command = [sys.executable, *map(str, arguments)]
        started.append(subprocess.Popen(command, stderr=subprocess.PIPE, text=True))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.communicate()


@pytest.fixture
def train(start):
    """Start the stand-in for training through a wrapper, and wait until it runs."""

    def train(scheduler, *options, nodes=1):
        process = start(UTILS / scheduler.wrapper, *options, LOG, "bash", "train")
        scheduler.wait_for(lambda: len(list(Path().glob("started.*"))) == nodes)
        return process

    return train


def outcome(process):
    stderr = process.communicate(timeout=150)[1]
    return process.returncode, stderr


def test_an_array_gets_its_arguments_and_the_environment(scheduler, monkeypatch):
    monkeypatch.setenv("GREETING", "bon jour")
    words = ["a b", "$(false)", """'a' "b" é""", "JOBS", ""]
    program = "import json, os, sys; print(json.dumps([os.environ['GREETING'], *sys.argv[1:]]))"
    options = ["--num-threads", "2", "--mem", "0.5G", "--gpu", "1", "--max-jobs-run", "2"]
    command = [sys.executable, "-c", program, JOB, *words]
    submit(scheduler.wrapper, ARRAY_LOG, command, jobs=3, options=options)
    for task in "123":
        lines = LOG.with_suffix(f".{task}.log").read_text().splitlines()
        assert lines[0].startswith(f"# {sys.executable} -c")
        assert json.loads(lines[4]) == ["bon jour", task, *words]
        assert re.fullmatch(r"# Accounting: time=\d+ threads=2", lines[5])
        assert re.fullmatch(r"# Finished at .* with status 0", lines[6])
    assert sorted(path.name for path in Path("exp é/q").iterdir()) == ["1_job.log", "1_job.sh"]


def test_failed_tasks_are_counted_and_the_first_is_shown(scheduler):
    # Grid Engine would rerun a script that ended with 99, and hold one that ended with 100.
    command = ["sh", "-c", "echo says $(($0 * 11)); exit $(($0 == 1 ? 0 : 97 + $0))", JOB]
    with pytest.raises(JobFailed, match=r"(?s)2 / 3 failed.*Job 2 ended with status 99.*says 22"):
        submit(scheduler.wrapper, ARRAY_LOG, command, jobs=3)


def test_a_config_file_and_path_sh_are_used(scheduler):
    Path("conf/slurm.conf").write_text("command sbatch --export=PATH\noption title=* -J $0")
    Path("conf/queue.conf").write_text("command qsub -v PATH -l arch=*\noption title=* -N $0")
    Path("path.sh").write_text("export TOOLS=here")
    command = ["sh", "-c", "echo $TOOLS $SLURM_JOB_NAME$JOB_NAME"]
    submit(f"{scheduler.wrapper} --title mine", LOG, command)
    assert "\nhere mine\n" in LOG.read_text()


def test_a_job_sees_the_gpu_that_it_asked_for_and_else_none(scheduler, tmp_path, monkeypatch):
    # Slurm names the GPU itself. This Grid Engine only counts, so the job takes the emptier one.
    fake = tmp_path / "nvidia-smi"
    fake.write_text("#!/bin/sh\nprintf 'GPU 0: a\\nGPU 1: a\\n0, 9000\\n1, 0\\n'")
    fake.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "7")
    given = {"slurm.py": "[01]", "queue.py": "1"}[scheduler.wrapper]
    for options, seen in (("--gpu 1", given), ("", "")):
        command = ["sh", "-c", "echo sees=${CUDA_VISIBLE_DEVICES-all}"]
        submit(f"{scheduler.wrapper} {options}", LOG, command)
        assert re.search(f"^sees={seen}$", LOG.read_text(), re.MULTILINE)


def test_no_more_cores_are_asked_for_than_a_node_has(scheduler):
    assert ask_for_cores(scheduler.wrapper, 2, 8) == ["--num-threads", "4"]


def test_a_refused_submission_shows_the_schedulers_words(scheduler):
    cmd = {"slurm.py": "slurm.py -p absent", "queue.py": "queue.py -q absent"}[scheduler.wrapper]
    with pytest.raises(JobFailed, match=r"invalid partition|unknown queue"):
        submit(cmd, LOG, ["true"])


def test_a_cancelled_job_fails_even_if_its_command_exits_with_0(scheduler, train):
    Path("train").write_text("trap 'exit 0' TERM; echo working; touch started.0; sleep 300 & wait")
    process = train(scheduler)
    scheduler.cancel(scheduler.job())
    status, stderr = outcome(process)
    assert status == 1
    assert re.search(r"(?s)was (cancelled|deleted).*  working", stderr)


def test_cancelling_tasks_that_never_started_is_a_failure(scheduler, start):
    options = ["--max-jobs-run", 1, "JOB=1:3"]
    process = start(UTILS / scheduler.wrapper, *options, ARRAY_LOG, "sleep", 300)
    scheduler.cancel(scheduler.job())
    status, stderr = outcome(process)
    assert status == 1
    assert "3 / 3 failed" in stderr


def test_an_interrupt_cancels_the_job_and_waits_for_it(scheduler, train):
    process = train(scheduler)
    process.send_signal(signal.SIGINT)
    assert outcome(process)[0] == 2
    assert not scheduler.jobs()
    assert Path("saved.0").exists() == (scheduler.wrapper == "slurm.py")  # qdel sends SIGKILL


def test_the_job_is_cancelled_when_the_caller_is_killed(scheduler, start):
    call = f"submit({scheduler.wrapper!r}, Path('x.log'), ['bash', 'train'])"
    caller = start("-c", f"from pyspeech.jobs.submit import Path, submit; {call}")
    scheduler.wait_for(Path("started.0").exists)
    caller.kill()
    assert scheduler.wait_for(lambda: not scheduler.jobs())


def test_a_job_in_the_error_state_is_reported_and_deleted(sge):
    with pytest.raises(JobFailed, match=r"error state.*can't chdir"):
        submit("queue.py -wd /absent", LOG, ["true"])
    assert sge.wait_for(lambda: not sge.jobs())


def test_a_job_at_its_time_limit_fails(sge):
    with pytest.raises(JobFailed, match="was killed"):
        submit("queue.py --time 0:0:2", LOG, ["sleep", "300"])


def test_slurms_warning_before_a_short_limit_requeues_the_job(slurm, train):
    process = train(slurm, "--requeue", "true", "--time", "1")
    slurm.skip_hold()
    assert outcome(process) == (0, "")
    assert re.search(r"(?s)with status 75\n# bash train\n.*resumed 0.*status 0\n$", LOG.read_text())


def test_a_time_limit_fails_a_job_or_requeues_an_array_task_that_saved(slurm, train, start):
    plain = start(UTILS / "slurm.py", "--time", 9, "plain.log", "sleep", 300)
    saving = train(slurm, "--requeue", "true", "--warn-seconds", 0, "--time", 9, "JOB=2")
    slurm.wait_for(Path("plain.log").exists)
    for job in slurm.jobs():
        subprocess.run(["scontrol", "update", f"JobId={job}", "EndTime=now+2"], check=True)
    assert "The job reached its time limit" in outcome(plain)[1]
    slurm.skip_hold()
    assert outcome(saving) == (0, "")


def test_a_job_that_slurm_itself_requeues_is_waited_for(slurm, train):
    process = train(slurm)
    subprocess.run(["scontrol", "requeue", slurm.job()], check=True)
    slurm.skip_hold()
    assert outcome(process) == (0, "")
    assert "resumed 0" in LOG.read_text()


def test_a_cancelled_job_saves_but_is_not_requeued(slurm, train):
    process = train(slurm, "--requeue", "true", "--nodes", 2, nodes=2)
    slurm.cancel(slurm.job())
    status, stderr = outcome(process)
    assert status == 1
    assert "The job was cancelled" in stderr
    assert Path("saved.1").exists()
    assert not slurm.jobs()


def test_a_job_larger_than_its_partition_fails(slurm):
    subprocess.run(["scontrol", "create", "PartitionName=small", "Nodes=ALL", "MaxNodes=1"])
    with pytest.raises(JobFailed, match=r"cannot start \(PartitionNodeLimit\)"):
        submit("slurm.py -p small", LOG, ["true"], nodes=2)


def test_status_75_is_a_failure_without_requeue(slurm):
    with pytest.raises(JobFailed, match="ended with status 75"):
        submit("slurm.py", LOG, ["sh", "-c", "exit 75"])


def test_each_node_learns_its_place_under_a_kaldi_config(slurm):
    Path("conf/slurm.conf").write_text(KALDI_SLURM_CONF)
    show = "echo node $PYSPEECH_NODE_RANK/$PYSPEECH_NODES $SLURMD_NODENAME $CUDA_VISIBLE_DEVICES"
    command = ["sh", "-c", f"{show} $SLURM_CPUS_PER_TASK $MASTER_ADDR:$MASTER_PORT"]
    submit("slurm.py --gpu 2 --num-threads 2", LOG, command, nodes=2)
    first, second = sorted(re.findall(r"^node (.*) (\S+)$", LOG.read_text(), re.MULTILINE))
    assert (first[0], second[0]) == ("0/2 n1 0,1 2", "1/2 n2 0,1 2")
    assert first[1] == second[1]
    assert re.fullmatch(r"127\.[\d.]+:2\d{4}", first[1])


def test_one_failing_node_ends_the_others(slurm):
    command = ["sh", "-c", "test $PYSPEECH_NODE_RANK = 0 || exit 3; sleep 3000"]
    with pytest.raises(JobFailed, match="Node 1 ended with status 3"):
        submit("slurm.py --time 2", LOG, command, nodes=2, requeue=True)


def test_every_node_saves_before_a_requeue(slurm, train):
    Path("conf/slurm.conf").write_text(KALDI_SLURM_CONF)
    process = train(slurm, "--requeue", "true", "--nodes", 2, nodes=2)
    slurm.warn()
    slurm.skip_hold()
    assert outcome(process) == (0, "")
    assert sorted(re.findall(r"resumed \d", LOG.read_text())) == ["resumed 0", "resumed 1"]
