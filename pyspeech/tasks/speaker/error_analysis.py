"""What stands behind a set's equal error rate: each speaker's share, and the worst trials."""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from pyspeech.experiment.report_items import DetCurve, ReportItem, Table
from pyspeech.scoring.significance import Tallies
from pyspeech.scoring.trials import Trials
from pyspeech.scoring.verification import ErrorCurve, Floats
from pyspeech.storage import stamps

_WORST_OF_A_KIND = 5


def tallies(
    trials: Trials, scores: Floats, threshold: float, utt2spk: Mapping[str, str]
) -> Tallies:
    """Weigh both kinds of trial alike, so that the ratio is the mean of the two error rates."""
    weights = 1 / np.where(trials.targets, trials.targets.sum(), (~trials.targets).sum())
    wrong = (scores >= threshold) != trials.targets
    sums = [np.bincount(trials.pairs[:, 1], each) for each in (100 * weights * wrong, weights)]
    parts: dict[str, Floats] = defaultdict(lambda: np.zeros(2))
    for place in np.flatnonzero(sums[1]).tolist():
        name = trials.names[place]
        parts[utt2spk.get(name, name)] += sums[0][place], sums[1][place]
    basis = stamps.digest([list(trials.names), trials.pairs.tolist(), trials.targets.tolist()])
    return Tallies("eer", "speakers", {key: part.tolist() for key, part in parts.items()}, basis)


def report_items(trials: Trials, scores: Floats, curve: ErrorCurve) -> list[ReportItem]:
    order = np.argsort(scores, kind="stable")
    targets, others = order[trials.targets[order]], order[~trials.targets[order]][::-1]
    rows = [
        (*(trials.names[side] for side in trials.pairs[trial]), truth, f"{scores[trial]:.4g}")
        for truth, kind in (("one speaker", targets), ("two speakers", others))
        for trial in kind[:_WORST_OF_A_KIND]
    ]
    return [
        DetCurve("DET curve", curve.false_acceptances, curve.false_rejections),
        Table("The worst trials", ("Enrolled", "Tested", "Truth", "Score"), rows),
    ]
