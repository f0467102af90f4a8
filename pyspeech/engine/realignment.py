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


@torch.no_grad()
def realign(learner: Learner[Any], ranks: Ranks, stop: StopRequest) -> Alignments:
    """Each item is aligned alone, so its labels are the same on any number of ranks."""
    task, model = learner.task, learner.model.eval()
    alignments = {}
    for name, data in {"train": task.training_set, "dev": task.cv_set, **task.more_cv_sets}.items():
        count, own = len(data.names), []
        progress = Progress(f"realigning {name}", count)
        for item in range(ranks.rank, count, ranks.size):
            if stop.is_made():
                break
            own.append(task.realign(model, name, item))
            progress.reach(item + 1)
        shares = ranks.all_gather(own)
        if sum(map(len, shares)) < count:
            raise Stopped
        alignments[name] = [shares[item % ranks.size][item // ranks.size] for item in range(count)]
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
