"""What must start quickly imports nothing slow."""

import subprocess
import sys

from pyspeech import cli
from pyspeech.experiment.registry import TASKS

HELP = """
from contextlib import suppress
from pyspeech import cli
for command in {}:
    with suppress(SystemExit):
        cli.main([*command.split(), "--help"])
"""


def run(code):
    """What the code prints, and the packages that it imports."""
    program = f"{code}\nimport sys; print(*sys.modules, file=sys.stderr)"
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout, set(done.stderr.split())


def test_no_commands_help_loads_torch():
    output, loaded = run(HELP.format(["", *cli.COMMANDS]))
    assert output.count("usage: pyspeech") == 1 + len(cli.COMMANDS)
    assert "numpy" in loaded and not {"torch", "matplotlib"} & loaded


def test_the_main_help_and_the_wrappers_load_no_library():
    code = HELP.format(["", "transcribe", "align"])
    _, loaded = run(f"{code}\nimport pyspeech.api.scripts, pyspeech.jobs.wrappers")
    assert "pyspeech.cli.align" in loaded and not {"numpy", "pydantic", "tqdm"} & loaded


def test_the_front_end_the_runner_and_the_graph_searches_load_no_torch():
    _, loaded = run(
        "from pyspeech.inference import aligner, transcriber\n"
        "from pyspeech.tasks.hybrid import recogniser"
    )
    assert {"pyspeech.inference.runner", "kaldi_decoder"} <= loaded and "torch" not in loaded


def test_stage_0_and_the_settings_of_every_task_load_no_torch():
    configs = [{"task": task} for task in TASKS if task != "events"]
    configs.append({"task": "events", "events": {"classes": ["a"]}})
    _, loaded = run(
        "from pyspeech.api import data, recipes, scoring, tasks\n"
        "from pyspeech.experiment.registry import make_config\n"
        f"for values in {configs}: make_config(values, 'conf')"
    )
    assert "pyspeech.tasks.tts.system" in loaded and not {"torch", "matplotlib"} & loaded
