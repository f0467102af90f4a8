"""Taking the features and alignments that a user's own stage 1 or 2 left under data/."""

import json
from pathlib import Path
from typing import Any

from pyspeech.experiment.layout import TRAIN, Experiment
from pyspeech.stages.scripts import plain_script


def own_alignments(experiment: Experiment[Any]) -> Path:
    """Where a user's stage 2 puts its alignments, unless `targets.alignments` names a place."""
    return experiment.data / "ali"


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
    made = (experiment.data / TRAIN / "feats.scp").exists()
    return made and experiment.config.reads_audio and bool(plain_script(1))


def _has_own_alignments(experiment: Experiment[Any]) -> bool:
    if experiment.config.task != "hybrid" or imports_alignments(experiment):
        return False
    return own_alignments(experiment).exists() and bool(plain_script(2))
