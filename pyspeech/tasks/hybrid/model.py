"""The acoustic model: from network input to scores of HMM states."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from pyspeech.data.plans import Integers
from pyspeech.inference.runner import Runner, Windows
from pyspeech.nn.encoders.settings import EncoderSettings
from pyspeech.storage.records import Format
from pyspeech.tasks.base.network import Network
from pyspeech.tasks.base.weights import Weights

FORMAT = Format("acoustic model", 1)

# A state with no frames would otherwise get an infinite likelihood.
_PRIOR_FLOOR = 0.01
_WINDOW_LABELS = 4096
# The frames of context on either side of a window, for an unbounded receptive field.
_UNBOUNDED_REACH = 500


def log_priors(counts: NDArray[np.int64]) -> Tensor:
    """The priors from each state's frames, floored at a share of the mean count."""
    floored = np.maximum(counts, _PRIOR_FLOOR * counts.mean())
    return torch.from_numpy(np.log(floored / floored.sum())).float()


class AcousticModel(Network):
    """An encoder that subsamples more than the labels do gives several labels for each frame."""

    log_priors: Tensor

    def __init__(
        self, settings: EncoderSettings, features: int, states: int, frames_per_label: int
    ) -> None:
        super().__init__(settings, features)
        self.states, self.frames_per_label = states, frames_per_label
        self.register_buffer("log_priors", torch.zeros(states))
        self.output = nn.Linear(self.encoder.width, states * self.subsampling // frames_per_label)

    def set_priors(self, counts: NDArray[np.int64]) -> None:
        self.log_priors.copy_(log_priors(counts))

    def forward(self, features: Tensor, lengths: Tensor) -> Tensor:
        """(batch, frames, features) and (batch,) to logits: (batch, labels, states)."""
        hidden = self.encode(features, lengths)
        logits: Tensor = self.output(hidden).reshape(features.shape[0], -1, self.states)
        return logits[:, : -(-features.shape[1] // self.frames_per_label)]

    def surround(self, starts: Integers, ends: Integers) -> tuple[Integers, Integers]:
        """Widen ranges of labels so that, within each, the output is the whole utterance's.

        An end may lie beyond the utterance.
        """
        stride = self.subsampling // self.frames_per_label
        reach = _UNBOUNDED_REACH if self.encoder.reach is None else self.encoder.reach
        margin = -(-reach // self.frames_per_label) + stride
        return np.maximum(0, starts - margin) // stride * stride, ends + margin

    def infer(self, features: Tensor, lengths: Tensor) -> tuple[Mapping[str, Tensor], Tensor]:
        """`log_likelihoods`, which are log posteriors less log priors: (batch, labels, states)."""
        scores = self(features, lengths).log_softmax(-1) - self.log_priors
        given = self.encoder.output_lengths(lengths) * (self.subsampling // self.frames_per_label)
        # The encoder's last frame may stand for labels beyond the utterance's end.
        return {"log_likelihoods": scores}, given.minimum(-(-lengths // self.frames_per_label))

    def runner(self, windows: Windows | None = None) -> Runner:
        """By default, a long utterance is scored in windows."""
        step = self.frames_per_label
        return super().runner(
            windows or self.windows_of(_WINDOW_LABELS * step, _UNBOUNDED_REACH, step)
        )

    def save(self, path: Path, labels: Sequence[str] = ()) -> None:
        facts = {"frames_per_label": self.frames_per_label, "labels": list(labels)}
        Weights.of(self, **facts).write(path, FORMAT)

    @classmethod
    def load(cls, path: Path, settings: EncoderSettings, device: str = "cpu") -> "AcousticModel":
        weights = Weights.read(path, FORMAT)
        states, step = len(weights.tensors["log_priors"]), weights.facts["frames_per_label"]
        return weights.fill(cls(settings, weights.features, states, step), device)
