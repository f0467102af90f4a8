"""What networks on features, and their training data, share."""

from collections.abc import Mapping, Sequence
from typing import Any, Generic

import torch
from torch import Tensor, nn

from pyspeech.data.augment import apply_masks
from pyspeech.data.inputs import FeatureSet, Matrix
from pyspeech.data.plans import Examples
from pyspeech.data.settings import AugmentSettings
from pyspeech.engine.task import Batch, Dataset
from pyspeech.inference.runner import Runner, Windows, pad
from pyspeech.inference.torch_session import TorchSession
from pyspeech.nn.encoders.base import Encoder
from pyspeech.nn.encoders.settings import EncoderSettings
from pyspeech.tasks.base import voices

IGNORED = -1
"""The label of padding."""

_UTTERANCES_FOR_STATISTICS = 1000


def build_encoder(settings: EncoderSettings, features: int) -> Encoder:
    encoder = settings.build(features)
    encoder.frames_per_output = settings.subsampling  # A user's encoder need not pass it on.
    return encoder


class Network(nn.Module):
    """A fixed normalisation and an encoder. Subclasses add the outputs."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, settings: EncoderSettings, features: int) -> None:
        super().__init__()
        self.subsampling = settings.subsampling
        self.register_buffer("mean", torch.zeros(features))
        self.register_buffer("deviation", torch.ones(features))
        self.encoder = build_encoder(settings, features)

    def encode(self, features: Tensor, lengths: Tensor) -> Tensor:
        """(batch, frames, features) and (batch,) to (batch, output frames, width)."""
        hidden: Tensor = self.encoder((features - self.mean) / self.deviation, lengths)
        return hidden

    def infer(self, features: Tensor, lengths: Tensor) -> tuple[Mapping[str, Tensor], Tensor]:
        """What inference reads, by name and each (batch, frames, width), and its lengths."""
        raise NotImplementedError

    def runner(self, windows: Windows | None = None) -> Runner:
        """Run `infer` in batches, on the device that the network is on."""
        return Runner(TorchSession(self.infer, self.mean.device), windows)

    def windows_of(self, length: int, context: int, frames_per_output: int) -> Windows:
        """Windows of `length` frames of input. `context` is for an unbounded receptive field."""
        if self.encoder.reach is not None:
            context = self.encoder.reach + self.subsampling
        return Windows(length, context, self.subsampling, frames_per_output)


class Normalisation:
    """The mean and deviation of a training set's input, from a sample of it."""

    def __init__(self, features: FeatureSet, utterances: Sequence[str]) -> None:
        sample = utterances[:: -(-len(utterances) // _UTTERANCES_FOR_STATISTICS)]
        self.mean, self.deviation = map(torch.from_numpy, features.mean_and_deviation(sample))
        self._copies = features.settings.copies

    def install(self, network: Network) -> None:
        if not network.encoder.takes_audio:
            network.mean.copy_(self.mean)
            network.deviation.copy_(self.deviation)

    def masked(self, data: Dataset[Batch], settings: AugmentSettings) -> Dataset[Batch]:
        """The data with all that `settings` asks for: other voices, then masks."""
        if settings.max_warp_bins or settings.colouring:
            data = Revoiced(data, settings, self.mean, self.deviation, self._copies)
        if settings.frequency_masks or settings.time_masks:
            return Masked(data, settings, self.mean, self._copies)
        return data


class Revoiced(Dataset[Batch], Generic[Batch]):
    """Another data set, with each example's `features` warped and coloured."""

    def __init__(
        self,
        plain: Dataset[Batch],
        settings: AugmentSettings,
        mean: Tensor,
        deviation: Tensor,
        copies: int,
    ) -> None:
        self.names, self.lengths, self.plain = plain.names, plain.lengths, plain
        self._settings, self._mean, self._deviation = settings, mean, deviation
        self._bins = len(mean) // copies

    def load(self, examples: Examples) -> Any:
        batch: Any = self.plain.load(examples)
        normalised = (batch.features - self._mean) / self._deviation
        spectra = normalised.reshape(len(normalised), -1, self._bins)
        spectra = voices.warp(spectra, self._settings.max_warp_bins, examples.seeds)
        spectra = voices.colour(spectra, self._settings.colouring, examples.seeds)
        return batch._replace(features=spectra.view_as(normalised) * self._deviation + self._mean)


class Masked(Dataset[Batch], Generic[Batch]):
    """Another data set, with bands of time and frequency in its `features` replaced by the mean."""

    def __init__(
        self, plain: Dataset[Batch], settings: AugmentSettings, mean: Tensor, copies: int
    ) -> None:
        """A frame of input holds `copies` of each bin, from deltas, splicing and stacking."""
        self.names, self.lengths, self.plain = plain.names, plain.lengths, plain
        self._settings, self._mean, self._copies = settings, mean, copies

    def load(self, examples: Examples) -> Any:
        batch: Any = self.plain.load(examples)
        features, mean = batch.features.numpy(), self._mean.numpy()
        bins = len(mean) // self._copies
        apply_masks(features, mean, self._settings, examples.seeds, batch.lengths.numpy(), bins)
        return batch


def padded(matrices: Sequence[Matrix]) -> tuple[Tensor, Tensor]:
    """Join (frames, features) matrices into (batch, frames, features), and give their lengths."""
    batch, lengths = pad(matrices)
    return torch.from_numpy(batch), torch.from_numpy(lengths)
