"""Whisper's data and loss, as a task for the engine."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from pyspeech.data.augment import apply_masks, uniform_draws
from pyspeech.data.inputs import FeatureSet
from pyspeech.data.plans import Examples, LengthBuckets
from pyspeech.data.settings import AugmentSettings
from pyspeech.engine.task import Dataset, Sum, Task
from pyspeech.inference.runner import pad
from pyspeech.pretrained.sources import Source
from pyspeech.tasks.base.ctc.task import error_rate
from pyspeech.tasks.base.labels import Labels
from pyspeech.tasks.whisper.model import Processor, WhisperModel, parts
from pyspeech.tasks.whisper.padding import Memory
from pyspeech.tasks.whisper.scoring import NormalisedScorer
from pyspeech.tasks.whisper.search import Usage, greedy
from pyspeech.tasks.whisper.settings import WhisperConfig


class Batch(NamedTuple):
    mel: Tensor  # (batch, bins, frames)
    frames: list[int]
    offsets: list[float]  # They shift the states that stand for the padding.
    tokens: list[list[int]]
    references: list[Sequence[str]]


class Utterances(Dataset[Batch]):
    def __init__(
        self,
        processor: Processor,
        audio: FeatureSet,
        labels: Labels,
        names: Sequence[str],
        references: Mapping[str, Sequence[str]],
        augment: AugmentSettings | None = None,
    ) -> None:
        """A training set has `augment`, and needs no `references`."""
        self.names, self.lengths = names, [audio.frames[name] for name in names]
        self.token_counts = np.array([labels.lengths[name] for name in names])
        self._processor, self._audio, self._labels = processor, audio, labels
        self._references, self._augment = references, augment

    def load(self, examples: Examples) -> Batch:
        names = [self.names[item] for item in examples.items]
        waveforms, frames = pad([self._audio.read(name) for name in names])
        mel, offsets = self._processor.features(waveforms), np.full(len(names), 0.5)
        if self._augment:
            _, bins, longest = mel.shape
            keep, zeros = np.ones((len(names), longest, bins), np.float32), np.zeros(bins, "f4")
            apply_masks(keep, zeros, self._augment, examples.seeds, frames, bins)
            keep[np.arange(longest) >= frames[:, None]] = 1
            mel = mel * torch.from_numpy(keep).transpose(1, 2)
            # A model that has seen every choice of states also works with all of the padding.
            offsets = uniform_draws(~examples.seeds, 1)[:, 0]
        tokens = [self._labels.read(name).tolist() for name in names]
        references = [self._references.get(name, ()) for name in names]
        return Batch(mel, frames.tolist(), offsets.tolist(), tokens, references)


class WhisperTask(Task[Batch]):
    """The loss is a mean over the tokens of text and each transcript's end."""

    loads_in_workers = True

    def __init__(
        self,
        config: WhisperConfig,
        source: Source,
        processor: Processor,
        train: Utterances,
        dev: Utterances,
        more_dev: Mapping[str, Utterances],
    ) -> None:
        self._settings, self._source, self._processor = config.model, source, processor
        self._prompt = processor.markers.prompt(config.model.language)
        self._scorer, self._token_counts = NormalisedScorer(config), train.token_counts
        self.training_set, self.cv_set, self.more_cv_sets = train, dev, more_dev
        self.plan = LengthBuckets(np.array(train.lengths), "utterances")

    def build_model(self) -> WhisperModel:
        return WhisperModel(self._source.folder, self._source.name, self._settings.lora)

    def counts(self, examples: Examples) -> Mapping[str, int]:
        return {"loss": int(self._token_counts[examples.items].sum()) + len(examples)}

    def losses(self, model: nn.Module, batch: Batch) -> Mapping[str, Sum]:
        assert isinstance(model, WhisperModel)
        states = self._settings.padding_states
        memory = model.encode(batch.mel, batch.frames, states, batch.offsets)
        return {"loss": self._teacher_forced(model, memory, batch.tokens)["loss"]}

    def _teacher_forced(
        self, model: WhisperModel, memory: Memory, tokens: Sequence[list[int]]
    ) -> dict[str, Sum]:
        prompt, end, longest = self._prompt, self._processor.markers.end, max(map(len, tokens))
        rows = [prompt + row + [end] * (longest - len(row)) for row in tokens]
        hidden = model.decode(torch.tensor(rows, device=model.device), memory)
        # The output layer is the largest by far, so it is run only where there is a target.
        predicting = torch.cat(
            [hidden[n, len(prompt) - 1 : len(prompt) + len(row)] for n, row in enumerate(tokens)]
        )
        logits = model.output(predicting).float()
        targets = torch.tensor([n for row in tokens for n in (*row, end)], device=model.device)
        return {
            "loss": Sum(functional.cross_entropy(logits, targets, reduction="sum"), len(targets)),
            "accuracy": Sum(100 * (logits.argmax(1) == targets).sum(), len(targets)),
        }

    def validate(self, model: nn.Module, batch: Batch) -> Mapping[str, Sum]:
        """Until it is tuned, the model is run as published, so that training must beat that."""
        assert isinstance(model, WhisperModel)
        markers, tuned = self._processor.markers, Usage(self._settings.padding_states)
        usage = tuned if model.is_tuned() else Usage.published(markers)
        sums, hypotheses = [], []
        for rows in parts(batch.frames, usage.padding_states):
            memory = model.encode(batch.mel[rows], batch.frames[rows], usage.padding_states)
            sums.append(self._teacher_forced(model, memory, batch.tokens[rows]))
            for found in greedy(model, markers, memory, [self._prompt] * len(memory.states), usage):
                hypotheses.append(self._scorer.words(self._processor.words(found.symbols)))
        references = list(map(self._scorer.words, batch.references))
        letters = (["".join(words) for words in side] for side in (references, hypotheses))
        return {
            **{name: _added([part[name] for part in sums]) for name in sums[0]},
            "wer": error_rate(references, hypotheses),
            "cer": error_rate(*letters),
        }


def _added(sums: Sequence[Sum]) -> Sum:
    return Sum(torch.stack([each.total for each in sums]).sum(), sum(each.count for each in sums))
