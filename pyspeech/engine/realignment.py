"""Realignment between iterations: the ranks share the work, and the experiment keeps the labels."""

from pathlib import Path
from typing import Any

import numpy as np
import torch

from pyspeech.engine.checkpoint_files import FOLDER
from pyspeech.engine.checkpoint_triggers import Stopped, StopRequest
from pyspeech.engine.checkpoints import load_tensors, save_tensors
from pyspeech.engine.distributed.ranks import Ranks
from pyspeech.engine.learner import Learner
from pyspeech.engine.task import Alignments
from pyspeech.errors import UserError
from pyspeech.progress import Progress
from pyspeech.storage.records import Damaged, Format

FORMAT = Format("realigned labels", 1)

_ITEMS_AT_ONCE_ON_A_GPU = 256


@torch.no_grad()
def realign(learner: Learner[Any], ranks: Ranks, stop: StopRequest) -> Alignments:
    """Ranks take whole groups of items, so the labels are the same on any number of ranks."""
    task, model = learner.task, learner.model.eval()
    size = 1 if learner.device.type == "cpu" else _ITEMS_AT_ONCE_ON_A_GPU
    alignments = {}
    for name, data in {"train": task.training_set, "dev": task.cv_set, **task.more_cv_sets}.items():
        items, own = range(len(data.names)), []
        groups = [items[first : first + size] for first in items[::size]]
        progress = Progress(f"realigning {name}", len(items))
        for group in groups[ranks.rank :: ranks.size]:
            if stop.is_made():
                break
            own.append(task.realign_together(model, name, group))
            progress.reach(group.stop)
        shares = ranks.all_gather(own)
        if sum(map(len, shares)) < len(groups):
            raise Stopped
        in_order = (shares[n % ranks.size][n // ranks.size] for n in range(len(groups)))
        alignments[name] = [labels for group in in_order for labels in group]
    return alignments


def save_alignments(experiment: Path, iteration: int, alignments: Alignments) -> None:
    """Store the labels that `iteration` is the first to train on."""
    sets = {
        name: (torch.from_numpy(np.concatenate(rows)), [len(row) for row in rows])
        for name, rows in alignments.items()
    }
    save_tensors(_path(experiment, iteration), FORMAT, {"sets": sets})


def load_alignments(experiment: Path, iteration: int) -> Alignments:
    try:
        sets = load_tensors(_path(experiment, iteration), FORMAT)["sets"]
    except Damaged as error:
        raise UserError(f"{error}. Restore it, or give --retrain true") from None
    return {
        name: np.split(labels.numpy(), np.cumsum(lengths[:-1], dtype=int))
        for name, (labels, lengths) in sets.items()
    }


def _path(experiment: Path, iteration: int) -> Path:
    return experiment / FOLDER / f"alignments-{iteration:03d}.pt"
