"""What a model's folder holds for the work on lattices: rescoring models, weights, calibration."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from pyspeech.search.confidence import FEATURES, Calibration
from pyspeech.storage.records import Format

RESCORING = "rescoring"
NGRAM_MODEL = f"{RESCORING}/ngram"
"""An ARPA file, gzipped or not."""
NEURAL_MODEL = f"{RESCORING}/neural"
SECOND_PASS_FILE = "second_pass.json"
_FORMAT = Format("second pass", 1)


class Weights(NamedTuple):
    acoustic_scale: float
    word_penalty: float = 0.0
    ngram_weight: float = 0.0
    """The rescoring n-gram model's share of the language score. The graph has the rest."""
    neural_weight: float = 0.0
    """The neural model's share. The graph and the n-gram model divide the rest."""

    def language_costs(self, arcs: np.ndarray) -> np.ndarray:
        graph = arcs["graph"].astype(float)
        mixed = graph + self.ngram_weight * (arcs["ngram"] - graph)
        return np.asarray(mixed + self.neural_weight * (arcs["neural"] - mixed))

    def costs(self, arcs: np.ndarray) -> np.ndarray:
        """Of each of a lattice's arcs."""
        acoustic = self.acoustic_scale * arcs["acoustic"].astype(float)
        penalties = self.word_penalty * (arcs["word"] > 0) - arcs["bonus"]
        return np.asarray(self.language_costs(arcs) + acoustic + penalties)


@dataclass(frozen=True)
class SecondPass:
    """The weights of each rescoring pass that the model has."""

    ngram: Weights | None = None
    neural: Weights | None = None
    neural_hypotheses: int = 1
    calibration: Calibration | None = None

    @classmethod
    def read(cls, model: Path) -> Self:
        """A model with no such file has only a first pass."""
        if not (path := model / SECOND_PASS_FILE).exists():
            return cls()
        found = _FORMAT.read_as(path, cls)
        if found.calibration and set(found.calibration.coefficients) != set(FEATURES):
            raise _FORMAT.damaged(path, f"the calibration needs {', '.join(FEATURES)}")
        return found

    def write(self, model: Path) -> None:
        passes = {"ngram": self.ngram, "neural": self.neural}
        named = {name: weights._asdict() for name, weights in passes.items() if weights}
        _FORMAT.write(model / SECOND_PASS_FILE, asdict(self) | named)
