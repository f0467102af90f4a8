import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.slow
def test_every_task_trains_and_infers_on_the_simulated_gpu(tmp_path):
    script = Path(__file__).parents[1] / "support/run_on_device.py"
    done = subprocess.run([sys.executable, script], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
