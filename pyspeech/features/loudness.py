"""Finding pauses in a recording, by its energy relative to the local background.

Unlike Kaldi's VAD, the rule works at any gain and tracks a changing background. Lengths are in
frames of 10 ms.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from pyspeech.features.recording import Recording

_FRAMES_A_SECOND = 100
_BLOCK = 1000
_SMOOTHING = 5
# The background is the minimum level within this many frames. Speech exceeds it by a fraction of
# the local dynamic range, clipped to two limits in dB.
_NEARBY = 301
_SHARE, _LEAST_RISE, _MOST_RISE = 0.4, 3.0, 10.0

_PAUSE = 40
_MARGIN = 30
_CLICK = 10
_LONGEST = 1500


@dataclass(frozen=True)
class Loudness:
    power: NDArray[np.float64]  # (frames,)
    frame_shift: int  # in samples

    @classmethod
    def of(cls, recording: Recording, channel: int) -> Self:
        frame_shift = -(-recording.rate // _FRAMES_A_SECOND)
        powers = []
        for start in range(0, len(recording), _BLOCK * frame_shift):
            samples = recording[start : start + _BLOCK * frame_shift].mono(channel).samples[:, 0]
            padded = np.pad(samples, (0, -len(samples) % frame_shift), "reflect")
            powers.append(padded.reshape(-1, frame_shift).var(axis=1))
        return cls(np.concatenate(powers), frame_shift)

    def is_loud(self) -> NDArray[np.bool_]:
        """(frames,): true for the frames that are well above the background."""
        level = 10 * np.log10(_around(self.power, _SMOOTHING).mean(axis=1) + 1)
        nearby = _around(level, _NEARBY)
        background = nearby.min(axis=1)
        rise = np.clip(_SHARE * (nearby.max(axis=1) - background), _LEAST_RISE, _MOST_RISE)
        return np.asarray(level > background + rise)

    def stretches(self) -> Iterator[slice]:
        """The speech segments as slices of samples, each with a margin of the pauses around it."""
        loud = np.flatnonzero(self.is_loud())
        runs = np.split(loud, np.flatnonzero(np.diff(loud) > _PAUSE) + 1)
        edges = np.array([(run[0], run[-1] + 1) for run in runs if len(run) > _CLICK])
        if not len(edges):
            return
        middles = (edges[:-1, 1] + edges[1:, 0]) // 2
        starts = np.maximum(edges[:, 0] - _MARGIN, [0, *middles])
        ends = np.minimum(edges[:, 1] + _MARGIN, [*middles, len(self.power)])
        for start, end in zip(starts.tolist(), ends.tolist(), strict=True):
            while start < end:
                cut = end if end - start <= _LONGEST else self._quietest(start, end)
                yield slice(start * self.frame_shift, cut * self.frame_shift)
                start = cut

    def _quietest(self, start: int, end: int) -> int:
        """Where to cut an overlong segment, without leaving a very short piece on either side."""
        first, last = start + _LONGEST // 5, min(start + _LONGEST, end - _LONGEST // 5)
        return first + int(_around(self.power[first:last], _PAUSE // 2).mean(axis=1).argmin())


def _around(values: NDArray[np.float64], width: int) -> NDArray[np.float64]:
    """View (frames,) as (frames, width), a window centred on each."""
    padded = np.pad(values, (width // 2, (width - 1) // 2), "reflect")
    return sliding_window_view(padded, width)
