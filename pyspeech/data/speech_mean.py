"""The mean of the training set's speech frames, from which running normalisation starts."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pyspeech.features.running_mean import find_speech
from pyspeech.kaldi.archive import read_matrix
from pyspeech.kaldi.indexed import IndexedTable
from pyspeech.kaldi.tables import read_lengths
from pyspeech.storage.records import Format

_FORMAT, _FILE_NAME = Format("speech mean", 1), "speech_mean.json"
_UTTERANCES_SAMPLED = 300


def measure_speech_mean(features: Path) -> NDArray[np.float64]:
    """From a sample of a data directory's utterances. One without pauses counts whole."""
    names = list(read_lengths(features / "utt2num_frames"))
    locations, means = IndexedTable(features / "feats.scp"), []
    for name in names[:: -(-len(names) // _UTTERANCES_SAMPLED)]:
        frames = read_matrix(name, locations[name])
        is_speech, _ = find_speech(frames)
        means.append((frames[is_speech] if is_speech.any() else frames).mean(0, dtype=np.float64))
    return np.asarray(np.mean(means, axis=0))


def write_speech_mean(mean: NDArray[np.float64], model: Path) -> None:
    _FORMAT.write(model / _FILE_NAME, {"mean": mean.tolist()})


def read_speech_mean(model: Path) -> NDArray[np.float64]:
    return np.array(_FORMAT.read(model / _FILE_NAME)["mean"])
