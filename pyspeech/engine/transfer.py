"""Starting from another model's weights."""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from torch import Tensor

from pyspeech.engine.checkpoints import Damaged, load_any_tensors
from pyspeech.engine.learner import Learner
from pyspeech.errors import UserError

log = logging.getLogger(__name__)

_VERSION = 1
"""That of checkpoints and of every task's weights."""


def read_weights(source: Path) -> Mapping[str, Tensor]:
    """The weights of an experiment, a model folder, a model's file or a checkpoint."""
    files = (source / "model.pt", source / "final/model.pt", source)
    path = next((path for path in files if path.is_file()), None)
    if path is None:
        raise UserError(f"train.init_from: {source} holds neither model.pt nor final/model.pt")
    try:
        record = load_any_tensors(path)
    except Damaged as error:
        raise UserError(f"train.init_from: {error}") from None
    record = record if isinstance(record, dict) else {}
    if not isinstance(weights := record.get("weights", record.get("model")), dict):
        raise UserError(f"train.init_from: {path} is neither a pyspeech model nor a checkpoint")
    if record.get("version") != _VERSION:
        raise UserError(
            f"train.init_from: {path} is of format {record.get('version')}, but this pyspeech "
            f"reads format {_VERSION}; upgrade pyspeech"
        )
    return weights


def copy_matching(weights: Mapping[str, Tensor], learner: Learner[Any]) -> None:
    """Copy the tensors whose name and shape match, and list the others."""
    model, source = learner.model, learner.settings.init_from
    own, of_the_data = model.state_dict(), learner.task.data_buffers(model)
    matching = {
        name: tensor
        for name, tensor in weights.items()
        if name in own and own[name].shape == tensor.shape and name not in of_the_data
    }
    if not matching:
        raise UserError(f"train.init_from: no tensor of {source} has a name and shape that fit")
    model.load_state_dict(matching, strict=False)
    log.info("Copied %d of %d tensors from %s", len(matching), len(own), source)
    if fresh := [name for name in own if name not in matching]:
        log.info("Not copied: %s", ", ".join(fresh))
    if unused := [name for name in weights if name not in own]:
        log.info("Not in this model: %s", ", ".join(unused))
