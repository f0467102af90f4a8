from pathlib import Path
from shlex import split

import pytest

from pyspeech.errors import UserError
from pyspeech.jobs.request import parse


def test_options_may_stand_on_both_sides_of_the_range():
    request = parse(split("--mem 2G -V N=2:4 -pe smp 3 --num-gpus=1 -q a.q x.N.log echo --N"))
    assert request.options == {"mem": "2G", "num_gpus": "1"}
    assert request.flags == ["-V", "-pe", "smp", "3", "-q", "a.q"]
    assert (list(request.tasks), request.threads) == ([2, 3, 4], 3)
    assert (request.log(3), request.command(3)) == (Path("x.3.log"), "echo --3")


def test_one_number_is_one_job_whose_log_needs_no_variable():
    assert list(parse(["JOB=3", "x.log", "true"]).tasks) == [3]


def test_the_lowest_limit_on_running_jobs_holds():
    request = parse(split("--max-jobs-run 10 -tc 9 --max-jobs-run 20 x.log true"))
    assert request.options == {"max_jobs_run": "9"}


def test_words_are_quoted_by_kaldis_rule():
    request = parse(["x.log", "a", "|", "b $HOME", 'say "c"', ""])
    assert request.command(1) == """a | "b $HOME" 'say "c"' \"\""""


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("x.log", "LOG COMMAND"),
        ("--mem", "--mem needs a value"),
        ("JOB=0:2 x.JOB.log true", "invalid range JOB=0:2"),
        ("JOB=3:2 x.JOB.log true", "invalid range JOB=3:2"),
        ("JOB=1: x.JOB.log true", "invalid range JOB=1:"),
        ("JOB=1:2 x.log true", "put JOB in its name"),
        ("--max-jobs-run 0 x.log true", "--max-jobs-run must be a whole number"),
        ("--num-threads two x.log true", "--num-threads must be a whole number"),
        ("JOB=1:10000000000 x.JOB.log true", "10,000,000,000 jobs, over the limit of 100,000"),
        ("JOB=2:100002 x.JOB.log true", "100,001 jobs, over the limit of 100,000"),
        ("--num-threads 10000000000 x.log true", "over the limit of 1,000,000"),
        ("--nodes 10000000000 x.log true", "over the limit of 1,000,000"),
        ("-pe smp 10000000000 x.log true", "over the limit of 1,000,000"),
    ],
)
def test_bad_command_lines_are_refused(arguments, message):
    with pytest.raises(UserError, match=message):
        parse(split(arguments))


@pytest.mark.parametrize(
    "start", ["JOB=1:#", "JOB=#", "--max-jobs-run #", "--mem #.5G", "--time #", "-pe smp #"]
)
def test_a_number_of_thousands_of_digits_is_refused(start):
    with pytest.raises(UserError, match="over the limit of 18 digits"):
        parse(split(f"{start.replace('#', '9' * 5000)} x.JOB.log true"))


def test_the_largest_array_may_begin_anywhere_and_run_all_at_once():
    request = parse(split("--max-jobs-run 9999999999 JOB=5000001:5100000 x.JOB.log true"))
    assert len(request.tasks) == 100_000
