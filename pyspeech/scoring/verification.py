"""EER, minDCF and the DET curve. A trial is accepted if its score reaches the threshold."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

TARGET_PRIOR = 0.01


@dataclass(frozen=True)
class ErrorCurve:
    """Both error rates, from 0 to 1, at each distinct score and at infinity: a DET curve."""

    thresholds: Floats
    false_rejections: Floats
    false_acceptances: Floats

    @classmethod
    def of(cls, scores: Floats, targets: NDArray[np.bool_]) -> "ErrorCurve":
        """`targets` is true for the trials of one speaker. There must be trials of both kinds."""
        thresholds = np.append(np.unique(scores), np.inf)
        same, different = np.sort(scores[targets]), np.sort(scores[~targets])
        rejected = np.searchsorted(same, thresholds) / len(same)
        accepted = (len(different) - np.searchsorted(different, thresholds)) / len(different)
        return cls(thresholds, rejected, accepted)

    @property
    def eer(self) -> float:
        """The equal error rate in percent, interpolated linearly between the curve's points."""
        gaps = self.false_rejections - self.false_acceptances
        return 100 * float(np.interp(0, gaps, self.false_rejections))

    @property
    def threshold(self) -> float:
        """Where the rates are nearest to equal, halfway between two scores."""
        nearest = int(np.abs(self.false_rejections - self.false_acceptances).argmin())
        return float(self.thresholds[:-1][max(nearest - 1, 0) : nearest + 1].mean())

    def min_dcf(self, target_prior: float = TARGET_PRIOR) -> float:
        """The normalised minimum detection cost, with equal costs for both errors."""
        costs = target_prior * self.false_rejections + (1 - target_prior) * self.false_acceptances
        return float(costs.min() / min(target_prior, 1 - target_prior))

    def rates_at(self, threshold: float) -> tuple[float, float]:
        """False rejections and false acceptances, in percent."""
        point = np.searchsorted(self.thresholds, threshold)
        return 100 * float(self.false_rejections[point]), 100 * float(self.false_acceptances[point])


def summary(curve: ErrorCurve, targets: NDArray[np.bool_], target_prior: float) -> str:
    return (
        f"%EER {curve.eer:.2f} [ {len(targets)} trials, {targets.sum()} targets ]\n"
        f"minDCF {curve.min_dcf(target_prior):.4f} [ target prior {target_prior:g} ]"
    )
