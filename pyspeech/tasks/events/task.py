"""The detector's task for the engine: CTC, validated by F-measure."""

from collections.abc import Mapping, Sequence

from torch import nn

from pyspeech.scoring.f_measure import by_count
from pyspeech.tasks.base.ctc.task import CtcTask
from pyspeech.tasks.base.ctc.utterances import Batch, Utterances
from pyspeech.tasks.events.settings import EventsConfig

Pair = tuple[Sequence[str], Sequence[str]]
"""An utterance's transcript, and the labels that were found in it."""


class EventsTask(CtcTask):
    def __init__(
        self,
        config: EventsConfig,
        train: Utterances,
        dev: Utterances,
        more_dev: Mapping[str, Utterances],
    ) -> None:
        super().__init__(config, config.batches, config.events.vocabulary, train, dev, more_dev)
        self._events = config.events

    def outputs(self, model: nn.Module, batch: Batch) -> Sequence[Pair]:
        return list(zip(batch.references, self.greedy_output(model, batch), strict=True))

    def judge(self, outputs: Sequence[Pair]) -> Mapping[str, float]:
        return by_count(self._events.classes, outputs).rates(self._events.average)._asdict()
