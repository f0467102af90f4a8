"""The program of every job: import a stage's script, and call one of its functions.

python -m pyspeech.stages.job SCRIPT MODULE:CLASS --exp DIR --work FUNCTION
"""

import os
import pkgutil
import sys
from pathlib import Path


def main() -> None:
    script, stage_class, *arguments = sys.argv[1:]
    sys.argv = [script, *arguments]
    if sys.path[0] == os.getcwd():
        del sys.path[0]
    sys.path.insert(0, os.path.dirname(script))  # As if the script had been run.

    from pyspeech.jobs.lifetime import die_with_parent
    from pyspeech.stages.scripts import import_script

    die_with_parent()
    module = import_script(Path(script))
    place, _, name = stage_class.partition(":")
    kind = getattr(module, name) if place == "__main__" else pkgutil.resolve_name(stage_class)
    kind.run_job(module)


if __name__ == "__main__":
    main()
