"""The end-to-end task for the engine: the losses of CTC, an attention decoder or a transducer."""

from collections.abc import Mapping
from functools import cached_property

import torch.nn.functional as F
from torch import Tensor, nn

from pyspeech.data.plans import Examples
from pyspeech.engine.task import Sum
from pyspeech.nn.decoders.base import END
from pyspeech.nn.transducer import transducer_loss
from pyspeech.search import attention_search
from pyspeech.search.transducer_search import transducer_search
from pyspeech.tasks.asr.model import AsrModel
from pyspeech.tasks.asr.settings import AsrConfig
from pyspeech.tasks.base.ctc.task import CtcTask, ctc_loss, error_rate, output_frames
from pyspeech.tasks.base.ctc.utterances import Batch, Utterances
from pyspeech.tasks.base.network import IGNORED
from pyspeech.tasks.base.recognition.scoring import Scorer
from pyspeech.tokens.vocabulary import Vocabulary


class AsrTask(CtcTask):
    def __init__(
        self,
        config: AsrConfig,
        vocabulary: Vocabulary,
        train: Utterances,
        dev: Utterances,
        more_dev: Mapping[str, Utterances],
    ) -> None:
        super().__init__(config, config.batches, vocabulary, train, dev, more_dev)
        self._config = config

    def model_for(self, tokens: int) -> AsrModel:
        return AsrModel(self._config, len(self._normalisation.mean), tokens)

    def loss_weights(self) -> Mapping[str, float]:
        return self._config.loss_weights

    def counts(self, examples: Examples) -> Mapping[str, int]:
        return dict.fromkeys(self.loss_weights(), super().counts(examples)["loss"])

    def losses(self, model: nn.Module, batch: Batch) -> Mapping[str, Sum]:
        if self._config.transducer:
            return self._losses_with_transducer(model, batch)[0]
        if self._config.decoder:
            return self._losses_with_decoder(model, batch)[0]
        return super().losses(model, batch)

    def _losses_with_transducer(
        self, model: nn.Module, batch: Batch
    ) -> tuple[dict[str, Sum], Tensor]:
        """The losses, and CTC's log probabilities."""
        assert isinstance(model, AsrModel) and model.transducer is not None
        memory, lengths = model(batch.features, batch.lengths)
        tokens = batch.tokens[:, :-1].clamp(min=END)
        counts = (batch.tokens != IGNORED).sum(1) - 1
        total = transducer_loss(model.transducer(memory, tokens), tokens, lengths, counts).sum()
        log_probs = model.ctc_log_probs(memory)
        ctc = ctc_loss(log_probs, output_frames(model, batch), batch)
        return {"ctc": ctc, "transducer": Sum(total, batch.targets)}, log_probs

    def _losses_with_decoder(self, model: nn.Module, batch: Batch) -> tuple[dict[str, Sum], Tensor]:
        """The losses, and the decoder's logits with teacher forcing."""
        assert isinstance(model, AsrModel) and model.decoder is not None
        memory, lengths = model(batch.features, batch.lengths)
        losses = []
        if model.ctc is not None:
            losses.append(ctc_loss(model.ctc_log_probs(memory), output_frames(model, batch), batch))
        tokens = batch.tokens.masked_fill(batch.tokens == IGNORED, END)
        logits = model.decoder(memory, lengths, F.pad(tokens[:, :-1], (1, 0), value=END))
        total = F.cross_entropy(
            logits.flatten(0, 1),
            batch.tokens.flatten(),
            ignore_index=IGNORED,
            reduction="sum",
            label_smoothing=self._config.loss.label_smoothing,
        )
        losses.append(Sum(total, batch.targets))
        return dict(zip(self.loss_weights(), losses, strict=True)), logits

    def validate(self, model: nn.Module, batch: Batch) -> Mapping[str, Sum]:
        """With a decoder, accuracy is the share of tokens that it predicts with teacher forcing."""
        assert isinstance(model, AsrModel)
        if self._config.transducer:
            losses, log_probs = self._losses_with_transducer(model, batch)
            accuracy = self.ctc_accuracy(log_probs, output_frames(model, batch), batch)
            return {**losses, "accuracy": accuracy}
        if not self._config.decoder:
            return super().validate(model, batch)
        losses, logits = self._losses_with_decoder(model, batch)
        correct = (logits.argmax(-1) == batch.tokens).sum()
        return {**losses, "accuracy": Sum(100 * correct, batch.targets)}

    def combine(self, metrics: dict[str, float]) -> dict[str, float]:
        loss = sum(weight * metrics[name] for name, weight in self.loss_weights().items())
        return {"loss": loss, **metrics}

    def greedy_output(self, model: nn.Module, batch: Batch) -> list[list[str]]:
        """The decoder's or the transducer's, if there is one."""
        assert isinstance(model, AsrModel)
        if model.transducer is not None:
            outputs, lengths = model.infer(batch.features, batch.lengths)
            rows = zip(outputs["joiner_input"].cpu().numpy(), lengths.tolist(), strict=True)
            joiner = model.joiner()
            best = (transducer_search(joiner, row[:length], beam=1) for row, length in rows)
            return [self._vocabulary.decode(each.symbols) for each in best]
        if model.decoder is None:
            return super().greedy_output(model, batch)
        memory, lengths = model(batch.features, batch.lengths)
        found = attention_search.greedy(model.decoder, memory, lengths, lengths)
        return [self._vocabulary.decode(each.symbols) for each in found]

    @cached_property
    def _scorer(self) -> Scorer:
        return Scorer.of(self._config.score)

    def expensive_metrics(self, model: nn.Module, batch: Batch) -> Mapping[str, Sum]:
        """Error rates of greedy output."""
        hypotheses = [self._scorer.mapped(words) for words in self.greedy_output(model, batch)]
        references = [self._scorer.mapped(words) for words in batch.references]
        if self._config.error_rates == ("per",):
            return {"per": error_rate(references, hypotheses)}
        letters = (["".join(words) for words in side] for side in (references, hypotheses))
        return {"wer": error_rate(references, hypotheses), "cer": error_rate(*letters)}
