import os
import subprocess
from pathlib import Path

import pytest

PARSE_OPTIONS = Path(__file__).parents[1] / "utils" / "parse_options.sh"
SCRIPT = """\
set -euo pipefail
cd "$(dirname "$0")"
help_message='usage: script [options]'
export LC_ALL=C
stop_stage=5
retrain=false
cmd=run.py
name=mine N=3
set=()
. "$PARSE_OPTIONS"
printf '%s\\n' "$stop_stage" "$retrain" "$cmd" "$name" "$N" "${set[*]-}" "$#: $*"
"""
DEFAULTS = {
    "stop_stage": "5",
    "retrain": "false",
    "cmd": "run.py",
    "name": "mine",
    "N": "3",
    "set": "",
    "rest": "0: ",
}


@pytest.fixture
def run(tmp_path):
    (tmp_path / "script").write_text(SCRIPT)
    inherited = {"PARSE_OPTIONS": str(PARSE_OPTIONS), "http_proxy": "x", "stop_stage": "9"}

    def run(*arguments):
        return subprocess.run(
            ["bash", f"{tmp_path.name}/script", *arguments],
            cwd=tmp_path.parent,
            env=os.environ | inherited,
            capture_output=True,
            text=True,
            timeout=30,
        )

    return run


def values(result):
    assert (result.returncode, result.stderr) == (0, "")
    return dict(zip(DEFAULTS, result.stdout.splitlines(), strict=True))


@pytest.mark.parametrize(
    ("arguments", "changed"),
    [
        ([], {}),
        (["--stop-stage", "3", "--retrain", "true"], {"stop_stage": "3", "retrain": "true"}),
        (["--stop_stage=-1", "--N", "4"], {"stop_stage": "-1", "N": "4"}),
        (["--name", ""], {"name": ""}),
        (["--name", "--beam=3", "--name", "--N 3"], {"name": "--N 3"}),
        (["--set", "a=b", "--set=c=d e"], {"set": "a=b c=d e"}),
        (["--N", "1", "x y", "--N", "2"], {"N": "1", "rest": "3: x y --N 2"}),
    ],
)
def test_options_set_variables(run, arguments, changed):
    assert values(run(*arguments)) == DEFAULTS | changed


def test_values_are_plain_text(run):
    text = """$(echo ran) `echo ran` "a" 'b' $HOME \\ * é"""
    assert values(run("--name", text, "--set", text)) == DEFAULTS | {"name": text, "set": text}


def test_the_command_line_wins_over_configs_which_apply_in_order(run, tmp_path):
    (tmp_path / "first").write_text("name=first; N=1; stop_stage=1")
    (tmp_path / "second").write_text("N=2")
    result = run("--name", "given", "--config", "first", "--config", "second")
    assert values(result) == DEFAULTS | {"name": "given", "N": "2", "stop_stage": "1"}


def test_help_prints_the_scripts_message(run):
    result = run("--N", "1", "--help")
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "usage: script [options]\n")


@pytest.mark.parametrize("option", ["--stop", "--http-proxy", "--HOME", "--RANDOM", "--a[$(x)]"])
def test_only_declared_variables_are_options(run, option):
    result = run(option, "1")
    assert result.returncode == 1
    valid = "--N --cmd --name --retrain --set --stop-stage"
    assert result.stderr.endswith(f"script: unknown option {option}; choose from {valid}\n")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--stop-stage"], "--stop-stage needs a value"),
        (["--retrain", "--N", "2"], "--retrain needs a value"),
        (["--retrain", "yes"], "--retrain takes true or false, not 'yes'"),
        (["--cmd", ""], "--cmd is empty"),
        (["--config", "absent"], "cannot read the config file 'absent'"),
    ],
)
def test_usage_errors(run, arguments, message):
    result = run(*arguments)
    assert (result.returncode, result.stdout) == (1, "")
    assert f"script: {message}" in result.stderr
