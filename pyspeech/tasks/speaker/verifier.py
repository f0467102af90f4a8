"""A trained speaker model, from audio files to whether they are of one speaker."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pyspeech.errors import UserError
from pyspeech.tasks.speaker.decision import DecisionRule
from pyspeech.tasks.speaker.embedder import Embedder


@dataclass(frozen=True)
class Verdict:
    score: float
    threshold: float
    """Where dev's two error rates were equal."""

    @property
    def same(self) -> bool:
        return self.score >= self.threshold


class Verifier:
    def __init__(
        self, model: str | Path, *, channel: int | None = None, device: str = "cpu"
    ) -> None:
        """`model` is a `final` folder, the experiment that holds one, or an exported model."""
        self._embedder = Embedder(model, channel=channel, device=device)
        self._rule = DecisionRule.read(self._embedder.folder)

    def verify(self, enrolment: str | Path | Sequence[str | Path], test: str | Path) -> Verdict:
        """Compare a file with one or more of a known speaker."""
        known = [enrolment] if isinstance(enrolment, str | Path) else enrolment
        if not known:
            raise UserError(f"nothing to compare {test} with; give a recording of the speaker")
        embeddings = np.array(list(self._embedder.files([*known, test])), float)
        return Verdict(self._rule.score(embeddings[:-1], embeddings[-1]), self._rule.threshold)
