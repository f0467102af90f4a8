"""Stages 2 to 5 for a task without audio, which gives a line of symbols for each key of `text`."""

import copy
from abc import abstractmethod
from collections.abc import Callable, Mapping
from functools import cached_property, partial, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from pydantic import Field

from pyspeech.experiment.config import Config
from pyspeech.experiment.final import WEIGHTS_FILE
from pyspeech.experiment.system import Job, Queue, Result, System
from pyspeech.kaldi.tables import read_transcripts, write_table
from pyspeech.storage.records import Format
from pyspeech.tasks.base.inventories import find_beside, labelled
from pyspeech.tasks.base.recognition.scoring import Scorer
from pyspeech.tasks.base.recognition.settings import ScoreSettings

if TYPE_CHECKING:
    from torch import nn

    from pyspeech.engine.inventory import Source
    from pyspeech.engine.task import Task

_FORMAT = Format("text model", 1)
_KEYS_AT_ONCE = 256


class TextConfig(Config):
    reads_audio: ClassVar[bool] = False
    default_metric: ClassVar[str] = "loss"

    score: ScoreSettings = Field(default_factory=ScoreSettings)

    @property
    def free_to_change(self) -> tuple[str, ...]:
        return (*super().free_to_change, "score")


class TextSystem(System[TextConfig]):
    """A subclass supplies `build_task` and `predict`."""

    config_class = TextConfig

    def __init_subclass__(cls, **options: Any) -> None:
        """A subclass's task knows only how many symbols there are, so it is told which."""
        super().__init_subclass__(**options)
        owner = next(base for base in cls.__mro__ if "build_task" in vars(base))
        if owner is cls or not issubclass(owner, System):
            cls.build_task = _with_symbols(cls.build_task)  # type: ignore[method-assign, assignment]

    @abstractmethod
    def predict(self, model: "nn.Module", keys: list[str]) -> list[list[int]]:
        """Each key's output, as places in `symbols`."""

    def text(self, name: str) -> dict[str, list[str]]:
        return read_transcripts(self.experiment.data / name / "text")

    @cached_property
    def symbols(self) -> list[str]:
        """An end symbol, then all those of the sets that training reads."""
        lines = (line for name in self.experiment.labelled for line in self.text(name).values())
        return ["</s>", *sorted({symbol for line in lines for symbol in line})]

    def export(self, model: "nn.Module", folder: Path) -> None:
        from pyspeech.tasks.base.weights import Weights

        Weights.of(model, symbols=self.symbols).write(folder / WEIGHTS_FILE, _FORMAT)

    def infer(self, queue: Queue) -> list[Path]:
        queue.submit(self.decode)
        return [self.experiment.folder / name / "hyp.txt" for name in self.experiment.evaluated]

    def decode(self, job: Job) -> None:
        import torch

        from pyspeech.tasks.base.weights import Weights

        weights = Weights.read(self.experiment.final / WEIGHTS_FILE, _FORMAT)
        model, symbols = weights.fill(self.build_task().build_model()), weights.facts["symbols"]
        for name in self.experiment.evaluated:
            keys, found = list(self.text(name)), []
            with torch.no_grad():
                for start in range(0, len(keys), _KEYS_AT_ONCE):
                    found += self.predict(model, keys[start : start + _KEYS_AT_ONCE])
            lines = (" ".join(symbols[place] for place in places) for places in found)
            table = dict(zip(keys, lines, strict=True))
            write_table(self.experiment.folder / name / "hyp.txt", table)

    def scoring_inputs(self) -> Mapping[str, Any]:
        return self.config.score.fingerprint()

    def score(self, name: str) -> Result:
        folder, references = self.experiment.folder / name, self.text(name)
        hypotheses = read_transcripts(folder / "hyp.txt")
        everyone = dict.fromkeys(references, name)
        return Scorer.of(self.config.score).report(references, hypotheses, everyone, folder)


def _with_symbols(
    build_task: Callable[[TextSystem], "Task[Any]"],
) -> Callable[[TextSystem], "Task[Any]"]:
    @wraps(build_task)
    def build(system: TextSystem) -> "Task[Any]":
        from pyspeech.engine.inventory import Inventory

        def model_for(count: int) -> "nn.Module":
            larger = copy.copy(system)
            spare = (f"<spare-{number}>" for number in range(len(system.symbols), count))
            vars(larger)["symbols"] = [*system.symbols, *spare]
            return build_task(larger).build_model()

        task = build_task(system)
        labels = labelled("symbol", system.symbols)
        recover = partial(_recover_labels, data=system.experiment.data)
        task.output_inventory = Inventory(labels, model_for, recover)
        return task

    return build


def _recover_labels(source: "Source", data: Path) -> list[str] | None:
    from pyspeech.engine.transfer import read_weights

    # A checkpoint has the symbols of its experiment's final model.
    if "symbols" not in source.record and (path := find_beside(source, WEIGHTS_FILE, data)):
        source = read_weights(path)
    return labelled("symbol", source.record["symbols"]) if "symbols" in source.record else None
