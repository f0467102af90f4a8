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
from pyspeech.nn.encoders.settings import EncoderSettings
from pyspeech.tasks.base import left_out
from pyspeech.tasks.base.labels import Labels
from pyspeech.tasks.base.network import IGNORED, build_encoder, padded


class Batch(NamedTuple):
    features: Tensor  # (batch, frames, features)
    lengths: Tensor  # (batch,)
    tokens: Tensor  # (batch, tokens + 1): the tokens, END, then IGNORED
    # On the host too, so that no GPU is waited for.
    frame_counts: list[int]
    token_counts: list[int]
    references: list[Sequence[str]]

    @property
    def targets(self) -> int:
        """The tokens, with each utterance's end."""
        return sum(self.token_counts) + len(self.token_counts)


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


def usable(
    features: FeatureSet,
    labels: Labels,
    max_length: int,
    ctc_encoder: EncoderSettings | None,
    experiment: Path,
) -> list[str]:
    """The utterances that can be learned from. The others are reported, and listed in a file.

    `ctc_encoder` is the encoder of a model with a CTC layer.
    """
    lengths = {name: features.length(name) for name in labels.lengths}
    frames = _output_frames(ctc_encoder, features, lengths) if ctc_encoder else {}
    faults = {}
    for name, length in lengths.items():
        # CTC needs a frame for each token, and a blank between equal neighbours.
        needed = labels.lengths[name] + labels.repeats.get(name, 0)
        if length > max_length:
            faults[name] = f"{length} frames are over batches.max_length"
        elif (has := frames.get(length, needed)) < needed:
            faults[name] = f"CTC needs {needed} frames after subsampling, but it has {has}"
    names = [name for name in lengths if name not in faults]
    if not names:
        raise UserError(
            f"no utterance of {features.folder.name} can be used: {left_out.examples(faults)}. "
            "Lower model.subsampling, use larger tokens, or raise batches.max_length"
        )
    left_out.report(features.folder.name, faults, len(lengths), experiment)
    return names


def _output_frames(
    settings: EncoderSettings, features: FeatureSet, lengths: Mapping[str, int]
) -> dict[int, int]:
    """The encoder's output length for each length of input that occurs."""
    width, distinct = features.read(next(iter(lengths))).shape[1], list(set(lengths.values()))
    frames = build_encoder(settings, width).output_lengths(torch.tensor(distinct))
    return dict(zip(distinct, frames.tolist(), strict=True))
