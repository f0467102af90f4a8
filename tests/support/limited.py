"""Running code in a process with little memory, as under `ulimit -v 1500000`."""

import os
import subprocess
import sys
import textwrap

PROGRAM = """
import resource
resource.setrlimit(resource.RLIMIT_AS, (1_500_000 * 1024,) * 2)
from pyspeech.errors import UserError
{setup}
for name, case in {cases!r}.items():
    try:
        eval(case)
        outcome = "accepted"
    except UserError as error:
        outcome = f"refused: {{error}}"
    except Exception as error:
        outcome = f"crashed: {{error!r}}"
    print(name, " ".join(outcome.split()), flush=True)
"""


def outcomes(setup, cases, folder):
    """Evaluate each named expression. It is "accepted", "refused: MESSAGE" or "crashed: ERROR"."""
    program = PROGRAM.format(setup=textwrap.dedent(setup), cases=cases)
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    done = subprocess.run(
        [sys.executable, "-c", program],
        cwd=folder,
        env=environment,
        capture_output=True,
        text=True,
        timeout=90,
    )
    assert done.returncode == 0, done.stderr
    return dict(line.split(" ", 1) for line in done.stdout.splitlines())
