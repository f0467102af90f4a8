"""Whole utterances with their tokens."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from pyspeech.data.inputs import FeatureSet
from pyspeech.data.plans import Examples
from pyspeech.engine.task import Dataset
from pyspeech.errors import UserError
from pyspeech.nn.decoders.base import END
from pyspeech.tasks.asr.settings import AsrConfig
from pyspeech.tasks.base import left_out
from pyspeech.tasks.base.labels import Labels
from pyspeech.tasks.base.network import IGNORED, padded


class Batch(NamedTuple):
    features: Tensor  # (batch, frames, features)
    lengths: Tensor  # (batch,)
    tokens: Tensor  # (batch, tokens + 1): the tokens, END, then IGNORED
    # On the host too, so that no GPU is waited for.
    frame_counts: list[int]
    token_counts: list[int]
    references: list[Sequence[str]]


class Utterances(Dataset[Batch]):
    def __init__(
        self,
        features: FeatureSet,
        labels: Labels,
        names: Sequence[str],
        references: Mapping[str, Sequence[str]],
    ) -> None:
        """`references` are for error rates; a training set needs none."""
        self.names, self.lengths = names, [features.length(name) for name in names]
        self.token_counts = np.array([labels.lengths[name] for name in names])
        self.features, self._labels, self._references = features, labels, references

    def load(self, examples: Examples) -> Batch:
        names = [self.names[item] for item in examples.items]
        features, lengths = padded([self.features.read(name) for name in names])
        counts = self.token_counts[examples.items].tolist()
        tokens = np.full((len(names), max(counts) + 1), IGNORED)
        for row, name in enumerate(names):
            tokens[row, : counts[row] + 1] = np.append(self._labels.read(name), END)
        references = [self._references.get(name, ()) for name in names]
        return Batch(
            features, lengths, torch.from_numpy(tokens), lengths.tolist(), counts, references
        )


def usable(features: FeatureSet, labels: Labels, config: AsrConfig, experiment: Path) -> list[str]:
    """The utterances that can be learned from. The others are reported, and listed in a file."""
    faults = {
        name: fault for name in labels.lengths if (fault := _fault(name, features, labels, config))
    }
    names = [name for name in labels.lengths if name not in faults]
    if not names:
        raise UserError(
            f"no utterance of {features.folder.name} can be used: {left_out.examples(faults)}. "
            "Lower model.subsampling, use larger tokens, or raise batches.max_length"
        )
    left_out.report(features.folder.name, faults, experiment)
    return names


def _fault(name: str, features: FeatureSet, labels: Labels, config: AsrConfig) -> str | None:
    length, tokens = features.length(name), labels.lengths[name]
    if length > config.batches.max_length:
        return f"{length} frames are over batches.max_length"
    frames = -(-length // config.model.subsampling)
    # CTC needs a frame for each token, and a blank between equal neighbours.
    needed = tokens + labels.repeats.get(name, 0)
    if config.has_ctc and frames < needed:
        return f"CTC needs {needed} frames after subsampling, but it has {frames}"
    return None
