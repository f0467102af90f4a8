"""Mel, stop and guided-attention losses: the synthesis task for the engine."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from pyspeech.data.plans import Examples, LengthBuckets
from pyspeech.engine.task import Dataset, Sum, Task
from pyspeech.nn.layers import length_mask
from pyspeech.nn.synthesis.base import Prediction, Synthesizer
from pyspeech.scoring.mcd import distortion
from pyspeech.tasks.base.network import Normalisation, padded
from pyspeech.tasks.tts.sentences import Sentences
from pyspeech.tasks.tts.settings import TtsConfig


class Batch(NamedTuple):
    tokens: Tensor  # (batch, tokens)
    token_counts: Tensor  # (batch,)
    frames: Tensor  # (batch, frames, bins)
    lengths: Tensor  # (batch,)
    frame_counts: list[int]  # On the host too, so that no GPU is waited for.


class SpokenSentences(Dataset[Batch]):
    def __init__(self, sentences: Sentences) -> None:
        self.names, self._sentences = list(sentences.tokens), sentences
        self.lengths = [sentences.features.length(name) for name in self.names]

    def load(self, examples: Examples) -> Batch:
        names = [self.names[item] for item in examples.items]
        tokens = [torch.tensor(self._sentences.tokens[name]) for name in names]
        counts = torch.tensor([len(row) for row in tokens])
        frames, lengths = padded([self._sentences.features.read(name) for name in names])
        return Batch(
            pad_sequence(tokens, batch_first=True), counts, frames, lengths, lengths.tolist()
        )


class TtsTask(Task[Batch]):
    """The mel losses are means over frames, and the other two over the decoder's steps."""

    loads_in_workers = True

    def __init__(
        self,
        config: TtsConfig,
        vocabulary: int,
        train: Sentences,
        dev: Sentences,
        more_dev: Mapping[str, Sentences],
    ) -> None:
        self._config, self._vocabulary = config, vocabulary
        self.training_set, self.cv_set = SpokenSentences(train), SpokenSentences(dev)
        self.more_cv_sets = {name: SpokenSentences(each) for name, each in more_dev.items()}
        self._normalisation = Normalisation(train.features, self.training_set.names)
        lengths, batches = np.array(self.training_set.lengths), config.batches
        self.plan = LengthBuckets(lengths, batches.unit, batches.sorted_iterations)

    def model_for(self, tokens: int) -> Synthesizer:
        return self._config.model.build(tokens, self._config.features.num_mel_bins)

    def build_model(self) -> Synthesizer:
        model = self.model_for(self._vocabulary)
        model.mean.copy_(self._normalisation.mean)
        model.deviation.copy_(self._normalisation.deviation)
        return model

    def loss_weights(self) -> Mapping[str, float]:
        return {"decoder": 1, "postnet": 1, "stop": 1, "guide": self._config.loss.guide_weight}

    def counts(self, examples: Examples) -> Mapping[str, int]:
        return self._counts(examples.lengths.tolist())

    def _counts(self, lengths: list[int]) -> dict[str, int]:
        steps = sum(-(-length // self._config.model.frames_per_step) for length in lengths)
        return {"decoder": sum(lengths), "postnet": sum(lengths), "stop": steps, "guide": steps}

    def losses(self, model: nn.Module, batch: Batch) -> Mapping[str, Sum]:
        assert isinstance(model, Synthesizer)
        settings, guess = self._config.loss, _teacher_forced(model, batch)
        steps = -(-batch.lengths // model.frames_per_step)
        in_frames = length_mask(batch.lengths, batch.frames.shape[1])
        in_steps = length_mask(steps, guess.stops.shape[1])
        last = ~length_mask(steps - 1, guess.stops.shape[1])
        stop = F.binary_cross_entropy_with_logits(guess.stops, last.float(), reduction="none")
        astray = _astray(guess.attention, steps, batch.token_counts, settings.guide_width)

        def error(frames: Tensor) -> Tensor:
            return ((frames - batch.frames).abs() / model.deviation).mean(-1) * in_frames

        terms = {
            "decoder": error(guess.coarse),
            "postnet": error(guess.frames),
            "stop": torch.where(last, settings.stop_weight * stop, stop) * in_steps,
            "guide": astray * in_steps,
        }
        counts = self._counts(batch.frame_counts)
        return {name: Sum(term.sum(), counts[name]) for name, term in terms.items()}

    def combine(self, metrics: dict[str, float]) -> dict[str, float]:
        weighted = (metrics[name] * weight for name, weight in self.loss_weights().items())
        return {"loss": sum(weighted), **metrics}

    def expensive_metrics(self, model: nn.Module, batch: Batch) -> Mapping[str, Sum]:
        """The distortion of free-running speech, and the percentage that stops by itself."""
        assert isinstance(model, Synthesizer)
        decode, power = self._config.decode, self._config.features.use_power
        limits = decode.max_frames_per_token * batch.token_counts
        made, stopped = model.generate(*batch[:2], limits, decode.stop_threshold)
        pairs = zip(_rows(made), _rows(batch), strict=True)
        found = [distortion(ours, real, power=power) for ours, real in pairs]
        total = torch.tensor(sum(each.total for each in found), dtype=torch.float64)
        return {
            "mcd": Sum(total, sum(each.pairs for each in found)),
            "stopped": Sum(100 * stopped.sum(), len(stopped)),
        }

    def plots(self, model: nn.Module, batch: Batch) -> Mapping[str, Tensor]:
        """Time runs to the right; frequency and the text run upwards."""
        length, count = batch.frame_counts[0], int(batch.token_counts[0])
        guess = _teacher_forced(model, batch)
        steps = -(-length // self._config.model.frames_per_step)
        plots = {
            "mel/real": batch.frames[0, :length],
            "mel/predicted": guess.frames[0, :length],
            "attention": guess.attention[0, :steps, :count],
        }
        return {name: plot.T.flip(0) for name, plot in plots.items()}


def _teacher_forced(model: nn.Module, batch: Batch) -> Prediction:
    guess: Prediction = model(batch.tokens, batch.token_counts, batch.frames, batch.lengths)
    return guess


def _astray(attention: Tensor, steps: Tensor, token_counts: Tensor, width: float) -> Tensor:
    """Each step's attention off the diagonal (Tachibana et al., 2018): (batch, steps)."""
    time, place = (
        (torch.arange(size, device=attention.device) + 0.5) / counts[:, None]
        for size, counts in zip(attention.shape[1:], (steps, token_counts), strict=True)
    )
    penalty = 1 - torch.exp(-((time[:, :, None] - place[:, None]) ** 2) / (2 * width**2))
    return (attention * penalty).sum(-1)


def _rows(speech: Batch | Prediction) -> list[np.ndarray]:
    rows = zip(speech.frames.cpu().numpy(), speech.lengths.tolist(), strict=True)
    return [frames[:length] for frames, length in rows]
