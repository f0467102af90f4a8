"""A back end with its threshold, as a model's folder holds them."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pyspeech.errors import UserError
from pyspeech.scoring.fusion import Fusion
from pyspeech.scoring.verification import Floats
from pyspeech.storage.records import Format

FILE_NAME = "verifier.json"
_FORMAT = Format("verifier", 1)


@dataclass(frozen=True)
class DecisionRule:
    backend: Fusion
    threshold: float

    def score(self, enrolment: Floats, test: Floats) -> float:
        """Compare (utterances, size) embeddings of one speaker with one of (size,)."""
        enrolled = self.backend.enrol([enrolment, test[None]])
        return float(self.backend.score(enrolled, np.array([[0, 1]]))[0])

    def write(self, model: Path) -> None:
        record = {"threshold": self.threshold, "backend": self.backend.record()}
        _FORMAT.write(model / FILE_NAME, record)

    @classmethod
    def read(cls, model: Path) -> "DecisionRule":
        if not (model / FILE_NAME).exists():
            raise UserError(f"{model} has no threshold yet. Stage 4 (infer) chooses it on dev")
        record = _FORMAT.read(model / FILE_NAME)
        return cls(Fusion.from_record(record["backend"]), record["threshold"])
