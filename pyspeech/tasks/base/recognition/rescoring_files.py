"""The models that rescore lattices: made ready before any decoding, and copied into `final/`."""

import logging
import shutil
from dataclasses import dataclass
from pathlib import Path

from pyspeech.pretrained import causal_lm, sources
from pyspeech.search import tuning
from pyspeech.search.second_pass import (
    NEURAL_MODEL,
    NGRAM_MODEL,
    RESCORING,
    SECOND_PASS_FILE,
    SecondPass,
    Weights,
)
from pyspeech.storage import atomic, locks, stamps
from pyspeech.tasks.base.recognition.language_model import LanguageModel
from pyspeech.tasks.base.recognition.settings import SearchSettings

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class RescoringFiles:
    language_model: LanguageModel
    cache: Path
    """A folder that experiments share, for neural models."""

    @property
    def settings(self) -> SearchSettings:
        return self.language_model.settings

    @property
    def ngram(self) -> Path | None:
        """The ARPA file that was given, or where the one that is made of it belongs."""
        given = self.settings.rescore_ngram
        return given and self.language_model.rescoring_path(given)

    @property
    def neural(self) -> Path | None:
        """Where the copy of the neural model belongs."""
        name = self.settings.rescore_neural
        return sources.kept_folder(name, self.cache) if name else None

    def fingerprint(self) -> dict[str, str]:
        ngram, neural = self.ngram, self.neural
        found = {"ngram": ngram and stamps.digest_files([ngram]), "neural": neural and neural.name}
        return {name: value for name, value in found.items() if value}

    def fetch_neural(self) -> None:
        """This is no job, as a cluster's nodes may have no network."""
        if (name := self.settings.rescore_neural) and (copy := self.neural):
            with locks.waiting_for(self.cache):
                if not (copy / "config.json").exists():
                    log.info("Fetching %s into %s", name, copy)
                    causal_lm.fetch(name, copy)

    def install(self, model: Path) -> None:
        """Copy the models, with the weights in the middle of their lists until dev has chosen."""
        settings, ngram, neural = self.settings, self.ngram, self.neural
        (model / SECOND_PASS_FILE).unlink(missing_ok=True)
        if not ngram:
            (model / NGRAM_MODEL).unlink(missing_ok=True)
        shutil.rmtree(model / NEURAL_MODEL, ignore_errors=True)
        if not (ngram or neural):
            if (model / RESCORING).is_dir() and not any((model / RESCORING).iterdir()):
                (model / RESCORING).rmdir()
            return
        (model / RESCORING).mkdir(exist_ok=True)
        if ngram:
            # The setting may name the very file that this replaces.
            with ngram.open("rb") as source, atomic.writing(model / NGRAM_MODEL) as copy:
                shutil.copyfileobj(source, copy)
        if neural:
            shutil.copytree(neural, model / NEURAL_MODEL)
        names = "acoustic_scales", "word_penalties", "ngram_weights", "neural_weights"
        weights = Weights(*tuning.grid(settings.axes(*names))[0].values())
        weights = weights if ngram else weights._replace(ngram_weight=0.0)
        SecondPass(
            weights._replace(neural_weight=0.0) if ngram else None,
            weights if neural else None,
            settings.neural_hypotheses,
        ).write(model)
