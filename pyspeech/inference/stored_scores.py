"""A long clip's scores in a temporary file, so that the network runs once in bounded memory."""

from collections.abc import Iterable
from typing import BinaryIO

import numpy as np

from pyspeech.data.inputs import Matrix
from pyspeech.inference.front_end import Piece
from pyspeech.inference.runner import NO_INPUT
from pyspeech.search.viterbi import check_scores


class StoredScores:
    """The (frames, columns) scores of a clip's pieces in a row, without the pauses between them.

    Each is kept in half precision as its distance from the frame's best, which no path depends on.
    """

    def __init__(
        self, file: BinaryIO, pieces: Iterable[tuple[Piece, Matrix]], frames_per_output: int
    ) -> None:
        self._file, self._length = file, 0
        for piece, scores in pieces:
            check_scores(scores, 1)
            if not self._length:
                self._start, self._shift = piece.start, piece.shift
            shape = (len(scores), frames_per_output)
            features = np.arange(np.prod(shape)).reshape(shape)
            fields = [("frames", "i4", shape[1:]), ("loud", "?", shape[1:])]
            rows = np.empty(len(scores), [*fields, ("scores", "f2", scores.shape[1:])])
            offset = round((piece.start - self._start) / self._shift)
            rows["frames"] = offset + piece.frames.take(features, mode="clip")
            rows["loud"] = piece.loud.take(features, mode="clip")
            below = scores - scores.max(axis=1, keepdims=True)
            rows["scores"] = np.maximum(below, np.finfo(np.float16).min)
            file.write(rows.tobytes())
            self._length, self._row, self._end = self._length + len(rows), rows.dtype, piece.end

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, frames: slice) -> Matrix:
        return self._rows(frames)["scores"].astype(np.float32)

    def piece(self, frames: slice) -> Piece:
        """The times and loudness of these frames of scores, as if they had been one piece."""
        rows = self._rows(frames)
        places, loud = rows["frames"].ravel().astype(np.intp), rows["loud"].ravel()
        return Piece(self._start, self._end, NO_INPUT, places, loud, self._shift)

    def _rows(self, frames: slice) -> np.ndarray:
        self._file.seek(frames.start * self._row.itemsize)
        size = (frames.stop - frames.start) * self._row.itemsize
        return np.frombuffer(self._file.read(size), self._row)
