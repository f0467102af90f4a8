"""Taking the features and alignments that a user's own stage 1 or 2 left under data/."""

import json
from pathlib import Path
from typing import Any

from pyspeech.experiment.layout import TRAIN, Experiment
from pyspeech.stages.scripts import local_script
from pyspeech.storage import stamps
from pyspeech.storage.stamps import Stamp


def own_alignments(experiment: Experiment[Any]) -> Path:
    """Where a user's stage 2 puts its alignments, unless `targets.alignments` names a place."""
    return experiment.data / "ali"


def own_stamp_file(experiment: Experiment[Any], stage: int) -> Path:
    """The stamp that `run.sh` writes for a script that is not built on pyspeech's stages."""
    folder = experiment.folder if stage == 4 else experiment.data
    return folder / f"{stage}_own_script.json"


def imports_alignments(experiment: Experiment[Any]) -> bool:
    return experiment.config.task == "hybrid" and experiment.config.targets.alignments is not None


def overrides_for_own_work(experiment: Experiment[Any], stage: int) -> list[str]:
    """The settings that make a stage read what the user's earlier scripts made."""
    overrides = []
    if stage > 1 and _has_own_features(experiment):
        overrides.append("features.extractor=existing")
    if stage > 2 and _has_own_alignments(experiment):
        overrides.append(f"targets.alignments={json.dumps(str(own_alignments(experiment)))}")
    return overrides


def _has_own_features(experiment: Experiment[Any]) -> bool:
    """A local script that is built on `FeatureStage` leaves a stamp. Any other leaves feats.scp."""
    script, train = local_script(1), experiment.data / TRAIN
    if not (script and experiment.config.reads_audio and (train / "feats.scp").exists()):
        return False
    stamp = Stamp.read(experiment.features / TRAIN / stamps.FILE_NAME)
    if not stamp or stamp.inputs.get("tables") != stamps.digest_files(train.glob("*")):
        return True
    return "script" in stamp.facts and str(script) not in (stamp.facts["script"] or ())


def _has_own_alignments(experiment: Experiment[Any]) -> bool:
    if experiment.config.task != "hybrid" or imports_alignments(experiment):
        return False
    return bool(local_script(2)) and own_alignments(experiment).exists()
