"""Starting from another model's weights."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from torch import Tensor

from pyspeech.engine.checkpoints import load_any_tensors
from pyspeech.engine.inventory import LABELS_KEY, Inventory, Source
from pyspeech.engine.learner import Learner
from pyspeech.errors import UserError, describe
from pyspeech.storage.records import untag_any

log = logging.getLogger(__name__)


def read_weights(source: Path) -> Source:
    """The weights of an experiment, a model folder, a model's file or a checkpoint."""
    files = (source / "model.pt", source / "final/model.pt", source)
    path = next((path for path in files if path.is_file()), None)
    if path is None:
        raise UserError(f"train.init_from: {source} holds neither model.pt nor final/model.pt")
    try:
        _, record = untag_any(load_any_tensors(path), path)
    except UserError as error:
        raise UserError(f"train.init_from: {error}") from None
    if not isinstance(weights := record.get("weights", record.get("model")), dict):
        raise UserError(f"train.init_from: {path} is neither a pyspeech model nor a checkpoint")
    return Source(path, weights, record)


def copy_matching(found: Source, learner: Learner[Any]) -> None:
    """Copy the tensors whose name, shape and output labels match, and log the others."""
    model, source, weights = learner.model, learner.settings.init_from, found.weights
    own, data_buffers = model.state_dict(), learner.task.data_buffers(model)
    offered = {name: weights[name] for name in own if name in weights and name not in data_buffers}
    if inventory := learner.task.output_inventory:
        offered = _match_labels(offered, own, inventory, found)
    matching = {name: tensor for name, tensor in offered.items() if own[name].shape == tensor.shape}
    if not matching:
        raise UserError(f"train.init_from: no tensor of {source} has a name and shape that fit")
    model.load_state_dict(matching, strict=False)
    log.info("Copied %d of %d tensors from %s", len(matching), len(own), source)
    if fresh := [name for name in own if name not in matching]:
        log.info("Not copied: %s", ", ".join(fresh))
    if unused := [name for name in weights if name not in own]:
        log.info("Not in this model: %s", ", ".join(unused))


def _match_labels(
    offered: dict[str, Tensor], own: Mapping[str, Tensor], inventory: Inventory, source: Source
) -> dict[str, Tensor]:
    """Reorder label-dependent rows to this model's labels, dropping tensors that share none."""
    theirs = _labels_of(source, inventory)
    if theirs is not None and list(theirs) == list(inventory.labels):
        return offered
    labelled = {name: axes for name, axes in inventory.axes(own).items() if name in offered}
    kept = {name: tensor for name, tensor in offered.items() if name not in labelled}
    if not labelled:
        return kept
    if theirs is None:
        log.warning(
            "no output labels were found in or beside %s, so these keep their initial weights: %s",
            *(source.path, ", ".join(labelled)),
        )
        return kept
    for name, axes in labelled.items():
        if (rows := inventory.merged(own[name], offered[name], axes, theirs)) is not None:
            kept[name] = rows
    copied = len(inventory.shared_with(theirs)) if kept.keys() & labelled.keys() else 0
    log.info(
        "The source has other outputs: %d of this model's %d are copied by label, and "
        "any others keep their initial weights, in %s",
        *(copied, len(inventory.labels), ", ".join(labelled)),
    )
    return kept


def _labels_of(source: Source, inventory: Inventory) -> Sequence[str] | None:
    try:
        return source.record.get(LABELS_KEY) or inventory.recover(source)
    except (UserError, OSError) as error:
        raise UserError(f"train.init_from: {describe(error)}") from None
