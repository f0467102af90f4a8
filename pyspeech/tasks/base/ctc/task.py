"""The CTC loss, as a task for the engine."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from pyspeech.data.plans import Examples, LengthBuckets
from pyspeech.data.settings import BatchSettings
from pyspeech.engine.task import Sum, Task
from pyspeech.experiment.config import NetworkConfig
from pyspeech.scoring.edits import count_errors
from pyspeech.search import ctc_search
from pyspeech.tasks.base.ctc.model import CtcModel
from pyspeech.tasks.base.ctc.utterances import Batch, Utterances
from pyspeech.tasks.base.network import IGNORED, Normalisation
from pyspeech.tokens.vocabulary import Vocabulary


class CtcTask(Task[Batch]):
    """From utterances to tokens. A loss is a mean over the tokens and each utterance's end."""

    loads_in_workers = True

    def __init__(
        self,
        config: NetworkConfig,
        batches: BatchSettings,
        vocabulary: Vocabulary,
        train: Utterances,
        dev: Utterances,
        more_dev: Mapping[str, Utterances],
    ) -> None:
        self._encoder, self._vocabulary = config.model, vocabulary
        self._token_counts = train.token_counts
        self._normalisation = Normalisation(train.features, train.names)
        self.training_set = self._normalisation.masked(train, config.augment)
        self.cv_set, self.more_cv_sets = dev, more_dev
        self.plan = LengthBuckets(np.array(train.lengths), batches.unit, batches.sorted_iterations)

    def model_for(self, tokens: int) -> CtcModel:
        return CtcModel(self._encoder, len(self._normalisation.mean), tokens)

    def build_model(self) -> CtcModel:
        model = self.model_for(self._vocabulary.size)
        self._normalisation.install(model)
        return model

    def begin_iteration(self, model: nn.Module, iteration: int) -> None:
        if isinstance(model, CtcModel):
            model.encoder.begin_iteration(iteration)

    def counts(self, examples: Examples) -> Mapping[str, int]:
        return {"loss": int(self._token_counts[examples.items].sum()) + len(examples)}

    def losses(self, model: nn.Module, batch: Batch) -> Mapping[str, Sum]:
        return {"loss": ctc_loss(*self._log_probs(model, batch), batch)}

    def validate(self, model: nn.Module, batch: Batch) -> Mapping[str, Sum]:
        log_probs, frames = self._log_probs(model, batch)
        accuracy = self.ctc_accuracy(log_probs, frames, batch)
        return {"loss": ctc_loss(log_probs, frames, batch), "accuracy": accuracy}

    def ctc_accuracy(self, log_probs: Tensor, frames: Tensor, batch: Batch) -> Sum:
        """100 less the token error rate of the likeliest path."""
        rows = zip(batch.tokens.tolist(), batch.token_counts, strict=True)
        references = [self._vocabulary.symbols(row[:length]) for row, length in rows]
        found = [self._vocabulary.symbols(tokens) for tokens in _best_paths(log_probs, frames)]
        errors = error_rate(references, found)
        return Sum(100 * errors.count - errors.total, errors.count)

    def greedy_output(self, model: nn.Module, batch: Batch) -> list[list[str]]:
        """Each utterance's words, or its phones."""
        found = _best_paths(*self._log_probs(model, batch))
        return [self._vocabulary.decode(tokens) for tokens in found]

    def _log_probs(self, model: nn.Module, batch: Batch) -> tuple[Tensor, Tensor]:
        assert isinstance(model, CtcModel)
        memory, _ = model(batch.features, batch.lengths)
        return model.ctc_log_probs(memory), output_frames(model, batch)


def output_frames(model: CtcModel, batch: Batch) -> Tensor:
    """The lengths of the encoder's output, on the host so that no GPU is waited for."""
    return model.encoder.output_lengths(torch.tensor(batch.frame_counts))


def ctc_loss(log_probs: Tensor, frames: Tensor, batch: Batch) -> Sum:
    """`log_probs` are (batch, frames, tokens), and `frames` their lengths."""
    tokens = batch.tokens.masked_fill(batch.tokens == IGNORED, ctc_search.BLANK)
    counts = torch.tensor(batch.token_counts)
    total = F.ctc_loss(log_probs.transpose(0, 1), tokens, frames, counts, reduction="sum")
    return Sum(total, batch.targets)


def _best_paths(log_probs: Tensor, frames: Tensor) -> list[Sequence[int]]:
    rows = zip(log_probs.cpu().numpy(), frames.tolist(), strict=True)
    return [ctc_search.greedy(row[:length]).symbols for row, length in rows]


def error_rate(references: Sequence[Sequence[str]], hypotheses: Sequence[Sequence[str]]) -> Sum:
    """In percent of the references' length."""
    errors = sum(count_errors(*pair) for pair in zip(references, hypotheses, strict=True))
    return Sum(torch.tensor(100 * errors), sum(map(len, references)))
