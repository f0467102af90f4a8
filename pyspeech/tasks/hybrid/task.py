"""Frame cross-entropy on HMM states: the hybrid's task for the engine."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from types import MappingProxyType
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor, nn

from pyspeech.data.inputs import FeatureSet, Matrix
from pyspeech.data.plans import Examples, Integers, ShuffledChunks
from pyspeech.data.settings import AugmentSettings, ChunkSettings
from pyspeech.engine.task import Dataset, Sum, Task
from pyspeech.nn.encoders.settings import EncoderSettings
from pyspeech.tasks.base.labels import Labels
from pyspeech.tasks.base.network import IGNORED, Normalisation, padded
from pyspeech.tasks.hybrid.model import AcousticModel


class Frames(NamedTuple):
    features: Tensor  # (batch, frames, features)
    lengths: Tensor  # (batch,)
    labels: Tensor  # (batch, labels), IGNORED at padding
    labelled: int


@dataclass(frozen=True)
class Corpus:
    """Utterances with both features and labels."""

    features: FeatureSet
    labels: Labels


class LabelledFrames(Dataset[Frames]):
    """Reads utterances from their archives, and holds only the latest `buffer` labels' worth."""

    divisible = True

    def __init__(
        self,
        corpus: Corpus,
        frames_per_label: int,
        buffer: int,
        surround: Callable[[Integers, Integers], tuple[Integers, Integers]] = lambda *ends: ends,
    ) -> None:
        """`surround` widens ranges of labels to those that the network is to see."""
        self.names, self.lengths = list(corpus.labels.lengths), list(corpus.labels.lengths.values())
        self._corpus, self._step, self._surround = corpus, frames_per_label, surround
        # A step may span two buffers, and each may overrun by an utterance.
        self._room = 2 * (buffer + max(self.lengths))
        self._held: dict[int, tuple[Matrix, NDArray[np.int32]]] = {}

    def utterance(self, item: int) -> tuple[Matrix, NDArray[np.int32]]:
        if item not in self._held:
            self._room -= self.lengths[item]
            while self._room < 0:
                oldest = next(iter(self._held))
                del self._held[oldest]
                self._room += self.lengths[oldest]
            name = self.names[item]
            features = self._corpus.features.read(name)[: self.lengths[item] * self._step]
            self._held[item] = features, self._corpus.labels.read(name)
        return self._held[item]

    def load(self, examples: Examples) -> Frames:
        starts, ends = examples.starts, examples.starts + examples.lengths
        firsts, lasts = self._surround(starts, ends)
        places = np.stack(
            [examples.items, starts, ends, firsts * self._step, lasts * self._step], 1
        )
        inputs, labels = [], []
        for item, start, end, first_frame, last_frame in places.tolist():
            features, states = self.utterance(item)
            inputs.append(features[first_frame:last_frame])
            labels.append(states[start:end])

        batch, lengths = padded(inputs)
        columns = firsts[:, None] + np.arange(-(-batch.shape[1] // self._step))
        targets = np.full(columns.shape, IGNORED)
        targets[(columns >= starts[:, None]) & (columns < ends[:, None])] = np.concatenate(labels)
        return Frames(batch, lengths, torch.from_numpy(targets), int(examples.lengths.sum()))


class HybridTask(Task[Frames]):
    def __init__(
        self,
        train: Corpus,
        dev: Corpus,
        counts: NDArray[np.int64],
        encoder: EncoderSettings,
        frames_per_label: int,
        chunks: ChunkSettings,
        augment: AugmentSettings,
        more_dev: Mapping[str, Corpus] = MappingProxyType({}),
    ) -> None:
        """`counts` holds the training frames of each state."""
        self._encoder, self._step, self._counts = encoder, frames_per_label, counts
        frames = LabelledFrames(train, frames_per_label, chunks.buffer)
        self._normalisation = Normalisation(train.features, frames.names)
        self.training_set = self._normalisation.masked(frames, augment)
        surround = self.build_model().surround
        self.cv_set = LabelledFrames(dev, frames_per_label, 0, surround)
        self.more_cv_sets = {
            name: LabelledFrames(corpus, frames_per_label, 0, surround)
            for name, corpus in more_dev.items()
        }
        self.plan = ShuffledChunks(np.array(frames.lengths), chunks.length, chunks.buffer)

    def model_for(self, states: int) -> AcousticModel:
        return AcousticModel(self._encoder, len(self._normalisation.mean), states, self._step)

    def build_model(self) -> AcousticModel:
        model = self.model_for(len(self._counts))
        self._normalisation.install(model)
        model.set_priors(self._counts)
        return model

    def counts(self, examples: Examples) -> Mapping[str, int]:
        return {"loss": int(examples.lengths.sum())}

    def losses(self, model: nn.Module, batch: Frames) -> Mapping[str, Sum]:
        return {"loss": _cross_entropy(model(batch.features, batch.lengths), batch)}

    def validate(self, model: nn.Module, batch: Frames) -> Mapping[str, Sum]:
        logits = model(batch.features, batch.lengths)
        correct = (logits.argmax(-1) == batch.labels).sum()
        return {
            "loss": _cross_entropy(logits, batch),
            "accuracy": Sum(100 * correct, batch.labelled),
        }


def _cross_entropy(logits: Tensor, batch: Frames) -> Sum:
    total = F.cross_entropy(
        logits.flatten(0, 1), batch.labels.flatten(), ignore_index=IGNORED, reduction="sum"
    )
    return Sum(total, batch.labelled)
