"""The n-gram model of a decoding graph, and where that graph is kept."""

import logging
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pyspeech.errors import UserError, some
from pyspeech.experiment.layout import DEV, TRAIN, Experiment
from pyspeech.graphs import ngram
from pyspeech.graphs.graph import WORDS_FILE
from pyspeech.kaldi.tables import read_transcripts
from pyspeech.search.graph_decoder import spoken_words
from pyspeech.storage import stamps
from pyspeech.tasks.base.recognition.settings import SearchSettings

log = logging.getLogger(__name__)


def check_coverage(graph: Path, arpa: Path, data: Path) -> None:
    """Warn of a graph that cannot give most of dev's words, as when their case differs."""
    known = set(spoken_words(graph / WORDS_FILE).values())
    spoken = [word for words in read_transcripts(data / DEV / "text").values() for word in words]
    missing = Counter(word for word in spoken if word not in known)
    if 2 * missing.total() > len(spoken):
        log.warning(
            "most words of dev, such as %s, cannot be recognised, because the graph lacks them. "
            "Its words come from %s, and include %s. The language model and any lexicon must "
            "have the words of the transcripts, and the language model must match their case",
            some((word for word, _ in missing.most_common()), 3),
            arpa,
            some(sorted(known), 3),
        )


@dataclass(frozen=True)
class LanguageModel:
    experiment: Experiment[Any]
    targets: Path

    @property
    def settings(self) -> SearchSettings:
        settings: SearchSettings = self.experiment.config.decode
        return settings

    @property
    def _transcripts(self) -> Path:
        return self.experiment.data / TRAIN / "text"

    @property
    def given(self) -> Path | None:
        """None if the model is to be estimated from the transcripts."""
        local = self.experiment.local / "lm.arpa"
        path = self.settings.language_model or (local if local.exists() else None)
        if path and path.is_dir():
            raise UserError(
                f"the language model {path} is a folder; give an ARPA file with "
                "--set decode.language_model=FILE"
            )
        return path

    @property
    def graph(self) -> Path:
        """A folder named for the model's content, so that no graph is ever stale."""
        order = None if self.given else self.settings.ngram_order
        source = stamps.digest([stamps.digest_files([self.given or self._transcripts]), order])
        return self.targets / f"graph-{source[:8]}"

    def arpa(self) -> Path:
        if self.given:
            return self.given
        path = self.targets / f"{self.settings.ngram_order}-gram.arpa"
        ngram.estimate(
            read_transcripts(self._transcripts).values(), self.settings.ngram_order, path
        )
        log.info("Estimated %s from the training transcripts", path)
        return path
