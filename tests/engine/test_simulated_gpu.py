import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.slow
@pytest.mark.parametrize("part", ["engine", "tasks", "pretrained"])
def test_every_task_trains_and_infers_on_the_simulated_gpu(tmp_path, part):
    command = [sys.executable, Path(__file__).parents[1] / "support/run_on_device.py", part]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
