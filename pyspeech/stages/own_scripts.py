"""Stamps for a user's own script of stage 1, 2 or 4, which need know nothing of pyspeech.

`run.sh` calls this program before and after such a script. With the stamp, an unchanged stage 1 or
2 is skipped, and a run that starts later notices a script that has changed since it ran.
"""

import argparse
import logging
import os
import re
from pathlib import Path
from typing import Any

from pyspeech.errors import UserError
from pyspeech.experiment.layout import Experiment
from pyspeech.experiment.registry import open_experiment
from pyspeech.experiment.state import State
from pyspeech.kaldi.tables import read_rows
from pyspeech.stages.infer import InferStage
from pyspeech.stages.options import Resources
from pyspeech.stages.own_work import imports_alignments, own_alignments
from pyspeech.stages.scripts import NAMES, plain_script, runs_shell_stages
from pyspeech.stages.sources import named_files
from pyspeech.stages.train import TrainStage
from pyspeech.storage import stamps
from pyspeech.storage.stamps import Stamp

log = logging.getLogger(__name__)

STAGES = (1, 2, 4)
SKIP_STATUS = 3
"""Tells utils/stages.sh that the script need not run."""


def _stamp_file(experiment: Experiment[Any], number: int) -> Path:
    folder = experiment.folder if number == 4 else experiment.data
    return folder / f"{number}_own_script.json"


def _script_digest(script: Path) -> str:
    """Of a script, the files of conf/ and local/ that it names, and Kaldi's conf/*.conf."""
    named = re.findall(r"\b(?:conf|local)/[\w./-]+", script.read_text("utf-8", "replace"))
    return stamps.digest_files({script, *map(Path, named), *Path("conf").glob("*.conf")})


def _sets_digest(experiment: Experiment[Any]) -> str:
    """Of each set's tables, and the audio and archives that those name."""
    folders = [experiment.data / name for name in experiment.sets]
    tables = (table for folder in folders for table in folder.glob("*.scp"))
    files = named_files(place for table in tables for _, _, place in read_rows(table))
    contents = {folder.name: stamps.digest_files(folder.glob("*")) for folder in folders}
    return stamps.digest([contents, stamps.digest_dates(files)])


def _alignment_files(experiment: Experiment[Any]) -> list[Path]:
    given = imports_alignments(experiment)
    place: Path = experiment.config.targets.alignments if given else own_alignments(experiment)
    return [path for path in (place, *place.glob("*")) if path.is_file()]


def _fingerprint(experiment: Experiment[Any], number: int, script: Path) -> dict[str, Any]:
    """What a script reads and writes, as far as that can be known."""
    found: dict[str, Any] = {"script": _script_digest(script)}
    if number == 4:
        return {**found, "model": stamps.digest_files(experiment.final.glob("model.*"))}
    groups = {"features"} if number == 1 else {"features", "targets"}
    found["settings"] = experiment.config.model_dump(
        mode="json", include=groups, exclude_defaults=True
    )
    found["sets"] = _sets_digest(experiment)
    if number == 2:
        found["local"] = stamps.digest_files(experiment.local.glob("*"))
        found["alignments"] = stamps.digest_dates(_alignment_files(experiment))
    return found


def _has_known_output(experiment: Experiment[Any], number: int) -> bool:
    if number == 1:
        return all((experiment.data / name / "feats.scp").exists() for name in experiment.sets)
    return number == 2 and bool(_alignment_files(experiment))


def check_skipped(experiment: Experiment[Any], first_stage: int) -> None:
    """Refuse to build on the output of an own script that has changed since it ran."""
    if not runs_shell_stages() and (ignored := sorted(map(str, Path().glob("local/[0-5]_*.sh")))):
        log.warning(
            "%s is not run as a stage; for that, take utils/stages.sh from `pyspeech new`",
            ignored[0],
        )
    for number in (number for number in STAGES if number < first_stage):
        script, stamp = plain_script(number), Stamp.read(_stamp_file(experiment, number))
        if not (script and stamp):
            continue
        again = f"run with --stage {number}"
        if not stamp.inputs:
            raise UserError(f"{script} did not finish when it last ran; {again}")
        if stamp.inputs["script"] != _script_digest(script):
            raise UserError(f"{script}, or a file that it reads, has changed since it ran; {again}")
        if number == 4 and stamp.inputs != _fingerprint(experiment, number, script):
            raise UserError(f"{experiment.final} has changed since {script} ran; {again}")


def main() -> int:
    parser = argparse.ArgumentParser()
    parser.add_argument("when", choices=("before", "after", "failed"))
    parser.add_argument("number", type=int, choices=STAGES)
    parser.add_argument("script", type=Path)
    parser.add_argument("--exp", type=Path, required=True)
    Resources.add_arguments(parser)
    arguments = parser.parse_args()
    if not plain_script(arguments.number):
        return 0  # It is built on pyspeech's stage, which has stamps and messages of its own.
    experiment, number, script = open_experiment(arguments.exp), arguments.number, arguments.script
    path, resources = _stamp_file(experiment, number), Resources.given(arguments)
    state = State(f"stage {number} ({NAMES[number]})")
    if arguments.when == "before":
        stamp = Stamp.read(path) if _has_known_output(experiment, number) else None
        if stamp and stamp.inputs == _fingerprint(experiment, number, script):
            log.info("%s: %s finished earlier", state.stage.capitalize(), script)
            _adopt(number, experiment, resources)
            return SKIP_STATUS
        path.parent.mkdir(exist_ok=True)
        Stamp({}).write(path)  # It marks the script's output as unfinished.
        state.write(experiment.folder)
        if number == 4:
            InferStage.of(experiment, resources).clear()
        return 0
    with state.recorded(experiment.folder):
        if arguments.when == "failed":
            raise UserError(f"{script} failed")
        Stamp(_fingerprint(experiment, number, script)).write(path)
        _adopt(number, experiment, resources)
    return 0


def _adopt(number: int, experiment: Experiment[Any], resources: Resources) -> None:
    """After stage 2, all must be ready for training, which the user may launch by hand."""
    if number == 2:
        os.environ["OMP_NUM_THREADS"] = "1"
        TrainStage.of(experiment, resources).adopt_own_work()
