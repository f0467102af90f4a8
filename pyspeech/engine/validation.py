"""Exact cross-validation: every example counts once, on any number of ranks."""

import math
from collections import defaultdict
from typing import Any

import torch

from pyspeech.data.plans import every_frame_once
from pyspeech.engine.learner import Learner
from pyspeech.engine.prefetch import ahead, depth_for, moved, pinned
from pyspeech.engine.ranks import Ranks


@torch.no_grad()
def cross_validate(learner: Learner[Any], ranks: Ranks) -> dict[str, float]:
    """The mean of each of the task's figures over its CV set."""
    task, device = learner.task, ranks.device
    learner.model.eval()
    # Ranks take whole batches, so each batch's sums are the same however many ranks there are.
    planned = every_frame_once(task.cv_set.lengths, learner.settings.max_frames)
    batches = ahead(
        lambda examples: pinned(task.cv_set.load(examples), device),
        planned[ranks.rank :: ranks.size],
        depth_for(device),
    )
    with learner.autocast():
        sums = [task.validate(learner.model, moved(batch, device)) for batch in batches]
    own = [(name, float(part.total), part.count) for named in sums for name, part in named.items()]

    totals: dict[str, list[float]] = defaultdict(list)
    counts: dict[str, int] = defaultdict(int)
    for share in ranks.gather(own):
        for name, total, count in share:
            totals[name].append(total)
            counts[name] += count
    return {name: math.fsum(totals[name]) / max(counts[name], 1) for name in totals}
