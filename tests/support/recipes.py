"""Running copies of the real recipes, as a user would."""

import json
import os
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import psutil

from pyspeech import cli

TINY_DEMO = """
data: {train_voices: 10, held_out_voices: 2, utterances_per_voice: 5}
features: {num_mel_bins: 20, speeds: [0.9, 1.0], dither: 1.0}
targets:
  subsampling: 2
  states_per_phone: 2
  max_states: 50
  flat_start: {rounds: 4, tied_rounds: 1, steps: 50, width: 64}
chunks: {length: 32}
augment: {frequency_masks: 1, max_mask_bins: 3}
model: {name: convolutional, subsampling: 2, channels: 8, layers: 2, width: 32, dropout: 0.1}
train: {optimizer: adamw, learning_rate: 1e-2, batch_size: 4}
schedule: {max_iterations: 3, keep_rate_iterations: 1, min_iterations: 999, batch_growth: 1}
decode: {ngram_order: 1, acoustic_scales: [0.2, 0.4], word_penalties: [2]}
"""


def eventually(condition, seconds=180):
    """Return the first true result of `condition`."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"still waiting after {seconds} s"
        time.sleep(0.05)
    return result


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def workers_of(shell):
    """The training processes under a run.sh."""
    found = []
    for process in psutil.Process(shell.pid).children(recursive=True):
        with suppress(psutil.Error):
            if "worker" in process.cmdline():
                found.append(process)
    return found


def history(experiment):
    path = experiment / "history.jsonl"
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def results(experiment):
    return json.loads((experiment / "results.json").read_text())


class Recipe:
    def __init__(self, folder):
        self.folder = folder

    @classmethod
    def copy(cls, name, folder):
        assert cli.main(["new", name, str(folder)]) == 0
        return cls(folder)

    @classmethod
    def tiny_demo(cls, folder):
        recipe = cls.copy("demo", folder)
        (folder / "conf/hybrid.yaml").write_text(TINY_DEMO)
        return recipe

    @contextmanager
    def started(self, *options, cwd=None, **environment):
        shell = subprocess.Popen(
            # Each job costs the start of torch, so a test that wants several asks for them.
            [self.folder / "run.sh", "--nj", "1", *map(str, options)],
            cwd=cwd or self.folder,
            env={
                **os.environ,
                "PYSPEECH_PYTHON": sys.executable,
                "OMP_NUM_THREADS": "1",
                **environment,
            },
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
        )
        with shell:
            try:
                yield shell
            finally:
                shell.kill()

    def _finish(self, *options, **keywords):
        with self.started(*options, **keywords) as shell:
            output = shell.communicate(timeout=600)[0]
        return shell.returncode, output

    def run(self, *options, **keywords):
        """Run to a successful end, and return all that was printed."""
        status, output = self._finish(*options, **keywords)
        assert status == 0, output
        return output

    def refuse(self, *options, **keywords):
        """Run to a failure that is one message, and return that."""
        status, output = self._finish(*options, **keywords)
        assert status == 1, output
        assert "Traceback" not in output
        assert output.count("error: ") == 1, output
        return output[output.index("error: ") :]
