"""Cross-entropy and MMI on HMM states: the hybrid's task for the engine."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from types import MappingProxyType
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor, nn

from pyspeech.data.frame_buffer import FrameBuffer
from pyspeech.data.inputs import FeatureSet, Matrix
from pyspeech.data.plans import Examples, Integers, ShuffledChunks
from pyspeech.data.settings import AugmentSettings, ChunkSettings
from pyspeech.engine.task import Alignments, Dataset, Sum, Task
from pyspeech.experiment.layout import DEV, TRAIN
from pyspeech.nn.encoders.settings import EncoderSettings
from pyspeech.tasks.base.labels import Labels
from pyspeech.tasks.base.network import IGNORED, Normalisation
from pyspeech.tasks.hybrid import mmi
from pyspeech.tasks.hybrid.model import AcousticModel
from pyspeech.tasks.hybrid.settings import MmiSettings

Align = Callable[[str, str, Matrix], NDArray[np.int32] | None]
"""From a set's name, an utterance's and its log-likelihoods to its states, if it can be aligned."""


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
        surround: Callable[[Integers, Integers], tuple[Integers, Integers]] | None = None,
    ) -> None:
        """`surround` widens ranges of labels to those that the network is to see."""
        self.names, self.lengths = list(corpus.labels.lengths), list(corpus.labels.lengths.values())
        self._features, self._step, self._surround = corpus.features, frames_per_label, surround
        self.buffer = FrameBuffer(
            corpus.features, self.names, corpus.labels.read, buffer * frames_per_label
        )
        frames = [corpus.features.length(name) for name in self.names]
        self._frames = np.minimum(frames, np.array(self.lengths) * frames_per_label)

    def utterance(self, item: int) -> tuple[Matrix, NDArray[np.int32]]:
        return self._features.read(self.names[item])[: self._frames[item]], self.labels(item)

    def labels(self, item: int) -> NDArray[np.int32]:
        return self.buffer.read_labels(self.names[item])

    def relabel(self, rows: Sequence[NDArray[np.int32]]) -> None:
        """Replace each item's labels by as many others."""
        self.buffer.read_labels = dict(zip(self.names, rows, strict=True)).__getitem__
        self.buffer.clear()

    def load(self, examples: Examples) -> Frames:
        labelled = int(examples.lengths.sum())
        if labelled * self._step == len(examples) and not self._surround:
            inputs, labels = self.buffer.gather_frames(examples.items, examples.starts)
            arrays = inputs, np.ones(labelled, np.int64), labels.astype(np.int64)
        else:
            arrays = self._chunks(examples)
        features, lengths, targets = map(torch.from_numpy, arrays)
        return Frames(features, lengths, targets, labelled)

    def _chunks(self, examples: Examples) -> tuple[Matrix, Integers, Integers]:
        starts, ends = examples.starts, examples.starts + examples.lengths
        firsts, lasts = self._surround(starts, ends) if self._surround else (starts, ends)
        lengths = np.minimum(lasts * self._step, self._frames[examples.items]) - firsts * self._step
        places = np.arange(lengths.max())
        columns = firsts[:, None] + np.arange(-(-len(places) // self._step))
        inputs, labels = self.buffer.gather(
            examples.items, firsts[:, None] * self._step + places, columns
        )
        inputs[places >= lengths[:, None]] = 0
        labelled = (columns >= starts[:, None]) & (columns < ends[:, None])
        return inputs, lengths, np.where(labelled, labels, np.int64(IGNORED))


class HybridTask(Task[Frames]):
    loads_in_workers = True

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
        sequence: MmiSettings | None = None,
    ) -> None:
        """`counts` holds the training frames of each state."""
        self._encoder, self._step, self._counts = encoder, frames_per_label, counts
        frames = LabelledFrames(train, frames_per_label, chunks.buffer)
        self._normalisation = Normalisation(train.features, frames.names)
        self.training_set = self._normalisation.masked(frames, augment)
        self.shuffle_buffer = frames.buffer
        surround = self.build_model().surround
        self._sets = {TRAIN: frames} | {
            name: LabelledFrames(corpus, frames_per_label, 0, surround)
            for name, corpus in {DEV: dev, **more_dev}.items()
        }
        self.cv_set = self._sets[DEV]
        self.more_cv_sets = {name: self._sets[name] for name in more_dev}
        self._mmi, self._chunk = sequence or MmiSettings(), chunks.length
        self._uses_mmi = self._is_realigned = False
        self._denominator: mmi.Denominator | None = None
        self.plan = ShuffledChunks(np.array(frames.lengths), chunks.length, chunks.buffer)

    def model_for(self, states: int) -> AcousticModel:
        return AcousticModel(self._encoder, len(self._normalisation.mean), states, self._step)

    def build_model(self) -> AcousticModel:
        model = self.model_for(len(self._counts))
        self._normalisation.install(model)
        model.set_priors(self._counts)
        return model

    def counts(self, examples: Examples) -> Mapping[str, int]:
        return dict.fromkeys(self.loss_weights(), int(examples.lengths.sum()))

    def begin_iteration(self, model: nn.Module, iteration: int) -> None:
        self._sets[TRAIN].buffer.clear()  # A flat start changes its labels in place.
        first = self._mmi.from_iteration
        self._uses_mmi = first is not None and iteration >= first
        if self._is_realigned:  # The checkpoint may be from before.
            assert isinstance(model, AcousticModel)
            model.set_priors(self._counts)

    def loss_weights(self) -> Mapping[str, float]:
        if self._uses_mmi:
            return {"loss": self._mmi.cross_entropy_weight, "mmi": 1.0}
        return {"loss": 1.0}

    def losses(self, model: nn.Module, batch: Frames) -> Mapping[str, Sum]:
        logits = model(batch.features, batch.lengths)
        losses = {"loss": _cross_entropy(logits, batch)}
        if self._uses_mmi:
            losses["mmi"] = self._mmi_loss(model, logits, batch.labels, batch, self._mmi.boost)
        return losses

    def validate(self, model: nn.Module, batch: Frames) -> Mapping[str, Sum]:
        logits = model(batch.features, batch.lengths)
        correct = (logits.argmax(-1) == batch.labels).sum()
        return {
            "loss": _cross_entropy(logits, batch),
            "accuracy": Sum(100 * correct, batch.labelled),
        }

    def expensive_metrics(self, model: nn.Module, batch: Frames) -> Mapping[str, Sum]:
        if not self._mmi.from_iteration:
            return {}
        chunks = mmi.in_chunks(model(batch.features, batch.lengths), batch.labels, self._chunk)
        return {"mmi": self._mmi_loss(model, *chunks, batch, boost=0.0)}

    def _mmi_loss(
        self, model: nn.Module, logits: Tensor, labels: Tensor, batch: Frames, boost: float
    ) -> Sum:
        if self._denominator is None:
            train = self._sets[TRAIN]
            rows = map(train.labels, range(len(train.names)))
            self._denominator = mmi.Denominator.estimate(rows, len(self._counts), logits.device)
        # The softmax's normaliser is the same on all paths, and so cancels.
        scores = self._mmi.acoustic_scale * (logits.float() - model.get_buffer("log_priors"))
        total = mmi.loss(scores, labels, self._denominator, self._mmi.tolerance, boost)
        return Sum(total, batch.labelled)

    def realign_with(self, align: Align, before: Collection[int]) -> None:
        self._align, self.realign_before = align, before

    def realign(self, model: nn.Module, name: str, item: int) -> NDArray[np.int32]:
        return self.realign_together(model, name, [item])[0]

    def realign_together(
        self, model: nn.Module, name: str, items: Sequence[int]
    ) -> list[NDArray[np.int32]]:
        """An utterance that cannot be aligned keeps its labels."""
        assert isinstance(model, AcousticModel)
        data, found = self._sets[name], []
        inputs = ((item, data.utterance(item)[0]) for item in items)
        for item, outputs in model.runner().run(inputs):
            states = self._align(name, data.names[item], outputs["log_likelihoods"])
            if states is None or len(states) != data.lengths[item]:
                states = data.labels(item)
            found.append(states)
        return found

    def use_alignments(self, alignments: Alignments) -> None:
        for name, rows in alignments.items():
            self._sets[name].relabel(rows)
        self._counts = np.bincount(np.concatenate(alignments[TRAIN]), minlength=len(self._counts))
        self._is_realigned, self._denominator = True, None


def _cross_entropy(logits: Tensor, batch: Frames) -> Sum:
    total = F.cross_entropy(
        logits.flatten(0, 1), batch.labels.flatten(), ignore_index=IGNORED, reduction="sum"
    )
    return Sum(total, batch.labelled)
