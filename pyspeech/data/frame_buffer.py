"""The utterances of a shuffle buffer, from which a batch of frames is gathered in one operation."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from pyspeech.data.inputs import FeatureSet, Matrix
from pyspeech.data.plans import Integers

Utterance = tuple[Matrix, NDArray[np.int32]]
"""An utterance's frames before splicing, and its labels."""

_ABSENT = -1


class FrameBuffer:
    """Holds the latest utterances end to end in one array, and reads others as they are needed.

    Frames are spliced and stacked only as they are gathered, so each is held once.
    """

    def __init__(
        self,
        features: FeatureSet,
        names: Sequence[str],
        read_labels: Callable[[str], NDArray[np.int32]],
        size: int,
    ) -> None:
        """`size` is that of the plan's buffer, in frames of network input."""
        self.size, self.read_labels = size, read_labels
        self.read_ahead: dict[int, Utterance] = {}
        """What a loading worker has read, for the batches that come next."""
        self._features, self._names, self._settings = features, names, features.settings
        self.stored_frames = np.array([features.frames[name] for name in names])
        self._rows = self.stored_frames + 2 * self._settings.splice
        # A plan's buffer may overrun by an utterance.
        self._rows_to_keep = int(
            size * self._settings.skip * self._rows.sum() / self.stored_frames.sum()
            + self._rows.max()
        )
        self._frames = np.empty((0, 0), np.float32)
        self._labels = np.empty(0, np.int32)
        self.clear()

    def clear(self) -> None:
        """Forget what is held, as its labels may have changed."""
        self._first_rows = np.full(len(self._names), _ABSENT)
        self._held: list[int] = []
        self._end = 0

    def read(self, item: int) -> Utterance:
        """Read an utterance from its archives. This changes nothing, so a worker may do it."""
        name = self._names[item]
        return self._features.read_unspliced(name), self.read_labels(name)

    def gather(self, items: Integers, frames: Integers, labels: Integers) -> Utterance:
        """Network input and labels, at (examples, places) positions within each example's item.

        The input is (examples, places, features). Positions past an item's end give any values.
        """
        first_rows, last = self._locate(items)[:, None], self.stored_frames[items, None] - 1
        stacked = frames[:, :, None] * self._settings.skip + np.arange(self._settings.stack)
        rows = first_rows[:, :, None] + np.minimum(stacked, last[:, :, None])
        inputs = self._spliced[rows.ravel()].reshape(*frames.shape, -1)
        return inputs, self._labels[first_rows + np.minimum(labels, last)]

    def gather_frames(self, items: Integers, frames: Integers) -> Utterance:
        """The same for one frame of each example, with its label, in fewer operations."""
        if self._settings.skip > 1 or self._settings.stack > 1:
            return self.gather(items, frames[:, None], frames[:, None])
        rows = self._locate(items) + frames
        return self._spliced[rows].reshape(len(rows), 1, -1), self._labels[rows, None]

    def _locate(self, items: Integers) -> Integers:
        """The first row of each item, which is read if it is not held."""
        if (first_rows := self._first_rows[items]).min() != _ABSENT:
            return first_rows
        self._hold(np.unique(items))
        return self._first_rows[items]

    def _hold(self, items: Integers) -> None:
        missing = items[self._first_rows[items] == _ABSENT]
        rows = int(self._rows[missing].sum())
        for item in missing.tolist():
            is_read = item in self.read_ahead
            frames, labels = self.read_ahead.pop(item) if is_read else self.read(item)
            if self._end + rows > len(self._frames):
                self._make_room(rows, frames.shape[1], set(items.tolist()))
            self._append(item, frames, labels)
            rows -= self._rows[item]

    def _append(self, item: int, frames: Matrix, labels: NDArray[np.int32]) -> None:
        """Store an utterance with its edges repeated, as splicing needs them."""
        first, context = self._end, self._settings.splice
        self._end += len(frames) + 2 * context
        place = self._frames[first : self._end]
        place[:context], place[len(place) - context :] = frames[0], frames[-1]
        place[context : len(place) - context] = frames
        labels = labels[: len(frames)]
        self._labels[first : first + len(labels)] = labels
        self._first_rows[item] = first
        self._held.append(item)

    def _make_room(self, rows: int, width: int, needed: set[int]) -> None:
        """Keep the newest buffer's worth and the needed items, and move them to the front."""
        oldest = self._end - self._rows_to_keep
        kept = [item for item in self._held if item in needed or self._first_rows[item] >= oldest]
        old_frames, old_labels, old_first_rows = self._frames, self._labels, self._first_rows[kept]
        wanted = max(rows + self._rows[kept].sum(), min(2 * self._rows_to_keep, self._rows.sum()))
        if wanted > len(self._frames):
            self._frames = np.zeros((wanted, width), np.float32)
            self._labels = np.zeros(wanted, np.int32)
            window = (2 * self._settings.splice + 1) * width
            self._spliced = sliding_window_view(self._frames.reshape(-1), window)[::width]
        self._first_rows[self._held] = _ABSENT
        self._held, self._end = kept, 0
        for item, old in zip(kept, old_first_rows.tolist(), strict=True):
            first, count = self._end, int(self._rows[item])
            self._frames[first : first + count] = old_frames[old : old + count]
            self._labels[first : first + count] = old_labels[old : old + count]
            self._first_rows[item], self._end = first, first + count
