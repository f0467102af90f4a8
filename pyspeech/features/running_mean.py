"""Running mean normalisation of log filterbanks, in which no frame depends on a later one."""

import numpy as np
from numpy.typing import NDArray

# A frame's level is the mean of its bins, in nats. The background is the lowest level so far, and
# may rise by this much a frame. A frame counts as speech if it is 6.5 dB above the background.
_DRIFT, _RISE = 0.005, 1.5
# On the 16-bit scale, the faintest noise lies above this level, and digital silence far below it.
_FAINTEST = 0.0
# In frames of speech: the time constant of the mean, and the weights of the prior. A recording's
# gain shows at once, but its first few phones say little about its microphone.
_MEMORY, _LEVEL_PRIOR, _SHAPE_PRIOR = 600, 20, 200


class RunningMean:
    """Subtracts the mean of the recent speech, smoothed with that of the training speech.

    Pauses are left out of the mean, so that a long one does not change what follows it.
    """

    def __init__(self, prior: NDArray[np.float64]) -> None:
        self._prior = prior
        self._background = np.inf
        self._sums = np.zeros(len(prior) + 1)  # of the differences from the prior; then the count

    def __call__(self, features: NDArray[np.float32]) -> NDArray[np.float32]:
        """Normalise the next (frames, bins)."""
        # In blocks, so that the weights of the decay stay within a float's range.
        blocks = np.split(features, range(_MEMORY, len(features), _MEMORY))
        return np.concatenate([self._normalise(block) for block in blocks])

    def _normalise(self, features: NDArray[np.float32]) -> NDArray[np.float32]:
        is_speech, self._background = find_speech(features, self._background)
        speech = features[is_speech] - self._prior
        terms = np.vstack([self._sums, np.column_stack([speech, np.ones(len(speech))])])
        growth = np.exp(np.arange(len(terms)) / _MEMORY)[:, None]
        sums = np.cumsum(terms * growth, axis=0) / growth
        self._sums = sums[-1]
        total, count = sums[:, :-1], sums[:, -1:]
        level = total.mean(axis=1, keepdims=True)
        offsets = level / (count + _LEVEL_PRIOR) + (total - level) / (count + _SHAPE_PRIOR)
        means = (self._prior + offsets).astype(np.float32)
        return np.asarray(features - means[np.cumsum(is_speech)])


def find_speech(
    features: NDArray[np.float32], background: float = np.inf
) -> tuple[NDArray[np.bool_], float]:
    """Which frames stand out from the background, and the background's level after them."""
    levels = features.mean(axis=1, dtype=np.float64)
    drift = _DRIFT * np.arange(len(levels) + 1)
    audible = np.append(background, np.where(levels > _FAINTEST, levels, np.inf))
    backgrounds = np.minimum.accumulate(audible - drift) + drift
    return levels > backgrounds[1:] + _RISE, float(backgrounds[-1])
