"""CTC and attention losses: the end-to-end task for the engine."""

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from pyspeech.data.plans import Examples, LengthBuckets
from pyspeech.engine.inventory import Inventory
from pyspeech.engine.task import Sum, Task
from pyspeech.nn.decoders.base import END
from pyspeech.scoring.edits import count_errors
from pyspeech.search import attention_search, ctc_search
from pyspeech.tasks.asr.model import AsrModel
from pyspeech.tasks.asr.settings import AsrConfig
from pyspeech.tasks.asr.utterances import Batch, Utterances
from pyspeech.tasks.base.network import IGNORED, Normalisation
from pyspeech.tasks.inventories import recover_tokens, token_labels
from pyspeech.tasks.recognition.scoring import Scorer
from pyspeech.tokens.vocabulary import Vocabulary


class TokenTask(Task[Batch]):
    """From utterances to tokens. Both losses are means over these, with each end symbol."""

    def __init__(
        self,
        config: AsrConfig,
        vocabulary: Vocabulary,
        train: Utterances,
        dev: Utterances,
        more_dev: Mapping[str, Utterances],
    ) -> None:
        self._config, self._vocabulary = config, vocabulary
        self._token_counts = train.token_counts
        self._normalisation = Normalisation(train.features, train.names)
        self.training_set = self._normalisation.masked(train, config.augment)
        self.cv_set, self.more_cv_sets = dev, more_dev
        batches = config.batches
        self.plan = LengthBuckets(np.array(train.lengths), batches.unit, batches.sorted_iterations)
        self.output_inventory = Inventory(token_labels(vocabulary), self._model_for, recover_tokens)

    def _model_for(self, tokens: int) -> AsrModel:
        return AsrModel(self._config, len(self._normalisation.mean), tokens)

    def build_model(self) -> AsrModel:
        model = self._model_for(self._vocabulary.size)
        self._normalisation.install(model)
        return model

    def loss_weights(self) -> Mapping[str, float]:
        weight = self._config.loss.ctc_weight
        return {"ctc": weight, "attention": 1 - weight} if 0 < weight < 1 else {"loss": 1.0}

    def counts(self, examples: Examples) -> Mapping[str, int]:
        count = int(self._token_counts[examples.items].sum()) + len(examples)
        return dict.fromkeys(self.loss_weights(), count)

    def losses(self, model: nn.Module, batch: Batch) -> Mapping[str, Sum]:
        return self._losses(model, batch)[0]

    def _losses(self, model: nn.Module, batch: Batch) -> tuple[dict[str, Sum], Tensor]:
        """The losses, and the decoder's logits or else CTC's log probabilities."""
        assert isinstance(model, AsrModel)
        memory, lengths = model(batch.features, batch.lengths)
        tokens = batch.tokens.masked_fill(batch.tokens == IGNORED, END)
        totals = []
        if model.ctc is not None:
            scores = model.ctc_log_probs(memory)
            frames, counts = map(torch.tensor, (_memory_lengths(model, batch), batch.token_counts))
            totals.append(
                F.ctc_loss(scores.transpose(0, 1), tokens, frames, counts, reduction="sum")
            )
        if model.decoder is not None:
            scores = model.decoder(memory, lengths, F.pad(tokens[:, :-1], (1, 0), value=END))
            totals.append(
                F.cross_entropy(
                    scores.flatten(0, 1),
                    batch.tokens.flatten(),
                    ignore_index=IGNORED,
                    reduction="sum",
                    label_smoothing=self._config.loss.label_smoothing,
                )
            )
        count = sum(batch.token_counts) + len(batch.token_counts)
        named = zip(self.loss_weights(), totals, strict=True)
        return {name: Sum(total, count) for name, total in named}, scores

    def validate(self, model: nn.Module, batch: Batch) -> Mapping[str, Sum]:
        """Accuracy is the decoder's, given the true past; or else 100 less CTC's token error."""
        assert isinstance(model, AsrModel)
        losses, scores = self._losses(model, batch)
        count = sum(batch.token_counts)
        if model.decoder is not None:
            correct = (scores.argmax(-1) == batch.tokens).sum()
            return {**losses, "accuracy": Sum(100 * correct, count + len(batch.token_counts))}
        rows = zip(batch.tokens.tolist(), batch.token_counts, strict=True)
        references = [self._vocabulary.symbols(row[:length]) for row, length in rows]
        found = _best_paths(scores, _memory_lengths(model, batch))
        errors = _errors(references, [self._vocabulary.symbols(tokens) for tokens in found])
        return {**losses, "accuracy": Sum(100 * count - errors.total, count)}

    def combine(self, metrics: dict[str, float]) -> dict[str, float]:
        loss = sum(weight * metrics[name] for name, weight in self.loss_weights().items())
        return {"loss": loss, **metrics}

    def greedy_output(self, model: nn.Module, batch: Batch) -> list[list[str]]:
        """Each utterance's words, or its phones: the decoder's, if there is one."""
        assert isinstance(model, AsrModel)
        memory, lengths = model(batch.features, batch.lengths)
        if model.decoder is not None:
            found = attention_search.greedy(model.decoder, memory, lengths, lengths)
        else:
            found = _best_paths(model.ctc_log_probs(memory), _memory_lengths(model, batch))
        return [self._vocabulary.decode(tokens) for tokens in found]


class AsrTask(TokenTask):
    @cached_property
    def _scorer(self) -> Scorer:
        return Scorer.of(self._config.score)

    def expensive_metrics(self, model: nn.Module, batch: Batch) -> Mapping[str, Sum]:
        """Error rates of greedy output."""
        hypotheses = [self._scorer.mapped(words) for words in self.greedy_output(model, batch)]
        references = [self._scorer.mapped(words) for words in batch.references]
        if self._config.error_rates == ("per",):
            return {"per": _errors(references, hypotheses)}
        letters = (["".join(words) for words in side] for side in (references, hypotheses))
        return {"wer": _errors(references, hypotheses), "cer": _errors(*letters)}


def _memory_lengths(model: AsrModel, batch: Batch) -> list[int]:
    """As the model gives them, but on the host."""
    return [-(-frames // model.subsampling) for frames in batch.frame_counts]


def _best_paths(log_probs: Tensor, lengths: Sequence[int]) -> list[list[int]]:
    rows = zip(log_probs.cpu().numpy(), lengths, strict=True)
    return [ctc_search.greedy(row[:length]) for row, length in rows]


def _errors(references: Sequence[Sequence[str]], hypotheses: Sequence[Sequence[str]]) -> Sum:
    """In percent of the references' length."""
    errors = sum(count_errors(*pair) for pair in zip(references, hypotheses, strict=True))
    return Sum(torch.tensor(100 * errors), sum(map(len, references)))
