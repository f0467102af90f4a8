"""Exact cross-validation: every example counts once, on any number of ranks."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import closing
from typing import Any

import torch

from pyspeech.data.plans import Examples, validation_batches
from pyspeech.engine.checkpoint_triggers import Stopped, StopRequest
from pyspeech.engine.distributed.ranks import Ranks
from pyspeech.engine.learner import Learner
from pyspeech.engine.loader import Loader
from pyspeech.engine.prefetch import to_device
from pyspeech.engine.settings import TrainSettings
from pyspeech.engine.task import Dataset, Sum


def cross_validate(
    learner: Learner[Any],
    ranks: Ranks,
    expensive: bool = True,
    stop: StopRequest | None = None,
    loader: Loader | None = None,
) -> dict[str, float]:
    """The task's metrics on its CV set, then those on each further set as `SET/metric`."""
    task = learner.task
    sets = {"": task.cv_set, **{f"{name}/": data for name, data in task.more_cv_sets.items()}}
    stop = stop or StopRequest()
    loader = loader or Loader.for_task(task, learner.settings, ranks.device)
    metrics: dict[str, float] = {}
    for prefix, data in sets.items():
        found = task.combine(_metrics(learner, ranks, data, expensive, stop, loader))
        metrics |= {prefix + name: value for name, value in found.items()}
    return metrics


def plan_validation(data: Dataset[Any], settings: TrainSettings) -> list[Examples]:
    lengths = data.lengths[: settings.max_cv_items]
    return validation_batches(lengths, settings.max_frames, divisible=data.divisible)


@torch.no_grad()
def _metrics(
    learner: Learner[Any],
    ranks: Ranks,
    data: Dataset[Any],
    expensive: bool,
    stop: StopRequest,
    loader: Loader,
) -> dict[str, float]:
    task, model, device = learner.task, learner.model.eval(), ranks.device
    # Ranks take whole batches, so each batch's sums are the same however many ranks there are.
    planned = plan_validation(data, learner.settings)
    loading = loader.load(data, ((each, [each]) for each in planned[ranks.rank :: ranks.size]))
    measures = (task.validate, task.expensive_metrics) if expensive else (task.validate,)
    sums, outputs = [], []
    with closing(loading):
        for batch in (to_device(batch, device) for _, [batch] in loading):
            if stop.is_made():
                break
            with learner.autocast():  # Not around the loading, which may compute features.
                sums += [measure(model, batch) for measure in measures]
                outputs.append(task.outputs(model, batch))
    shares = ranks.all_gather(outputs)
    if sum(map(len, shares)) < len(planned):
        raise Stopped
    batch_outputs = (
        shares[number % ranks.size][number // ranks.size] for number in range(len(planned))
    )
    in_order = [output for batch in batch_outputs for output in batch]
    return {**_means(sums, ranks), **ranks.on_rank_zero(lambda: task.judge(in_order))}


def _means(sums: Sequence[Mapping[str, Sum]], ranks: Ranks) -> dict[str, float]:
    own = [(name, float(part.total), part.count) for named in sums for name, part in named.items()]
    totals: dict[str, list[float]] = defaultdict(list)
    counts: dict[str, int] = defaultdict(int)
    for share in ranks.all_gather(own):
        for name, total, count in share:
            totals[name].append(total)
            counts[name] += count
    return {name: math.fsum(totals[name]) / max(counts[name], 1) for name in totals}
