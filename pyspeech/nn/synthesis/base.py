"""What synthesisers share: pre-net, post-net, teacher forcing and autoregressive generation."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from pyspeech.nn.decoders.base import State
from pyspeech.nn.layers import Dropout, length_mask
from pyspeech.nn.synthesis.settings import SynthesizerSettings


@dataclass(frozen=True)
class Prediction:
    """A decoder step is `frames_per_step` frames. Values beyond `lengths` are padding."""

    coarse: Tensor  # (batch, frames, bins): the decoder's frames
    frames: Tensor  # (batch, frames, bins): the same after the post-net
    lengths: Tensor  # (batch,)
    stops: Tensor  # (batch, steps): the logit that a step is the last
    attention: Tensor  # (batch, steps, tokens)


class Synthesizer(nn.Module, ABC):
    """From tokens to mel frames, a step at a time. Frames go in and come out unnormalised."""

    mean: Tensor
    deviation: Tensor

    def __init__(
        self, vocabulary: int, bins: int, width: int, settings: SynthesizerSettings
    ) -> None:
        """`width` is that of the decoder's output."""
        super().__init__()
        self.frames_per_step, channels = settings.frames_per_step, settings.channels
        self.register_buffer("mean", torch.zeros(bins))
        self.register_buffer("deviation", torch.ones(bins))
        self.embed = nn.Embedding(vocabulary, channels)
        widths = [channels] * (settings.token_convolutions + 1)
        self.over_tokens = _Convolutions(widths, nn.ReLU(), settings)
        self.prenet = _Prenet(bins, settings)
        self.to_frames = nn.Linear(width, self.frames_per_step * bins)
        self.to_stop = nn.Linear(width, 1)
        widths = [bins, *[channels] * (settings.postnet_layers - 1)]
        self.postnet = _Convolutions(widths, nn.Tanh(), settings)
        self.correction = _Convolution(channels, bins, settings.kernel)
        nn.init.zeros_(self.correction.weight)

    @abstractmethod
    def start(self, embedded: Tensor, real: Tensor) -> State:
        """Encode (batch, tokens, channels). `real`, (batch, tokens), is false at padding."""

    @abstractmethod
    def advance(self, heard: Tensor, state: State) -> tuple[Tensor, Tensor, State]:
        """Run decoder steps on `heard`, the pre-net's output: (batch, steps, pre-net width).

        Gives the decoder's output, (batch, steps, width), and attention, (batch, steps, tokens).
        """

    def forward(
        self, tokens: Tensor, token_counts: Tensor, frames: Tensor, lengths: Tensor
    ) -> Prediction:
        """Teacher forcing: each step's input is the last true frame of the previous step."""
        delayed = F.pad((frames[:, :-1] - self.mean) / self.deviation, (0, 0, 1, 0))
        heard = self.prenet(delayed[:, :: self.frames_per_step], first=0)
        hidden, attention, _ = self.advance(heard, self._read(tokens, token_counts))
        return self._predict(hidden, attention, lengths, frames.shape[1])

    @torch.no_grad()
    def generate(
        self, tokens: Tensor, token_counts: Tensor, limits: Tensor, threshold: float
    ) -> tuple[Prediction, Tensor]:
        """Generate until each stop probability exceeds `threshold`, or for `limits` frames.

        Also gives a (batch,) mask of the examples that stopped by the threshold, not the limit.
        """
        state, bins = self._read(tokens, token_counts), len(self.mean)
        latest = self.mean.new_zeros(len(tokens), 1, bins)
        lengths, stopped = limits, torch.zeros_like(limits, dtype=torch.bool)
        steps = []
        for step in itertools.count():
            hidden, attention, state = self.advance(self.prenet(latest, first=step), state)
            steps.append((hidden, attention))
            latest, done = self.to_frames(hidden)[..., -bins:], (step + 1) * self.frames_per_step
            stops = (self.to_stop(hidden).flatten().sigmoid() > threshold) & (done <= lengths)
            lengths, stopped = lengths.masked_fill(stops, done), stopped | stops
            if done >= lengths.max():
                break
        hidden, attention = (torch.cat(parts, dim=1) for parts in zip(*steps, strict=True))
        return self._predict(hidden, attention, lengths, int(lengths.max())), stopped

    def _read(self, tokens: Tensor, token_counts: Tensor) -> State:
        real = length_mask(token_counts, tokens.shape[1])
        return self.start(self.over_tokens(self.embed(tokens), real), real)

    def _predict(
        self, hidden: Tensor, attention: Tensor, lengths: Tensor, frames: int
    ) -> Prediction:
        coarse = self.to_frames(hidden).reshape(len(hidden), -1, len(self.mean))[:, :frames]
        real = length_mask(lengths, frames)
        refined = coarse + self.correction(self.postnet(coarse, real) * real[..., None])
        coarse, refined = (each * self.deviation + self.mean for each in (coarse, refined))
        stops = self.to_stop(hidden)[..., 0].float()
        return Prediction(coarse, refined, lengths, stops, attention.float())


class _Prenet(nn.Module):
    """A bottleneck with dropout on the previous frame, which forces attention to the text.

    As in Shen et al. (2018), dropout stays on at inference. Its masks then depend only on the step,
    so a text always sounds the same, whatever else is in its batch.
    """

    LAYERS, PERIOD = 2, 1024
    masks: Tensor

    def __init__(self, bins: int, settings: SynthesizerSettings) -> None:
        super().__init__()
        width, rate = settings.prenet_width, settings.prenet_dropout
        self.layers = nn.ModuleList(
            nn.Linear(width if layer else bins, width) for layer in range(self.LAYERS)
        )
        self.dropout = Dropout(rate)
        uniform = torch.rand(self.LAYERS, self.PERIOD, width, generator=torch.Generator())
        self.register_buffer("masks", (uniform >= rate) / (1 - rate), persistent=False)

    def forward(self, hidden: Tensor, first: int) -> Tensor:
        """(batch, steps, bins), from step `first` on, to (batch, steps, width)."""
        steps = torch.arange(first, first + hidden.shape[1], device=hidden.device) % self.PERIOD
        for layer, masks in zip(self.layers, self.masks, strict=True):
            hidden = layer(hidden).relu()
            hidden = self.dropout(hidden) if self.training else hidden * masks[steps]
        return hidden


class _Convolution(nn.Conv1d):
    def __init__(self, inputs: int, outputs: int, kernel: int) -> None:
        super().__init__(inputs, outputs, kernel, padding=kernel // 2)

    def forward(self, hidden: Tensor) -> Tensor:
        """(batch, length, inputs), zero at padding, to (batch, length, outputs)."""
        return super().forward(hidden.mT).mT


class _Convolutions(nn.Module):
    """These use layer normalisation, since padding would affect the papers' BatchNorm."""

    def __init__(
        self, widths: Sequence[int], activation: nn.Module, settings: SynthesizerSettings
    ) -> None:
        super().__init__()
        self.layers = nn.ModuleList(
            nn.Sequential(
                _Convolution(inputs, outputs, settings.kernel),
                nn.LayerNorm(outputs),
                activation,
                Dropout(settings.dropout),
            )
            for inputs, outputs in itertools.pairwise(widths)
        )

    def forward(self, hidden: Tensor, real: Tensor) -> Tensor:
        for layer in self.layers:
            hidden = layer(hidden * real[..., None])
        return hidden
