"""Stages 4 and 5 of a recogniser: choose decoding weights on dev, decode with them, and score."""

import logging
from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from pyspeech.data.cmvn_prior import CmvnPrior
from pyspeech.data.inputs import FeatureSet, Matrix
from pyspeech.experiment.layout import DATA, DEV, TRAIN
from pyspeech.experiment.system import Job, Queue, Result, System, take_parts
from pyspeech.kaldi.tables import read_table, read_transcripts, write_table
from pyspeech.storage import atomic, stamps
from pyspeech.storage.records import Format
from pyspeech.tasks.recognition.scoring import Scorer
from pyspeech.tasks.recognition.settings import RecogniserConfig, SearchSettings

if TYPE_CHECKING:
    from torch import nn

    from pyspeech.inference.word_times import ForcedAligner

log = logging.getLogger(__name__)

R = TypeVar("R", bound=RecogniserConfig)

Recognise = Callable[[Matrix], list[list[str]]]
"""From one utterance's network input to its words under each of several searches."""
Hypotheses = dict[str, list[str]]

_SEARCH = Format("search", 1)
_SEARCH_FILE = "search.json"


def read_search(config: RecogniserConfig, model: Path) -> Any:
    """The decoding settings in a model's folder, narrowed to the weights that were best on dev."""
    return type(config.decode).model_validate(_SEARCH.read(model / _SEARCH_FILE))


def _write_search(search: SearchSettings, model: Path) -> None:
    _SEARCH.write(model / _SEARCH_FILE, search.model_dump(mode="json"))


class RecogniserSystem(System[R]):
    max_decoded_frames: int
    """Decoding holds a whole utterance's scores, so a longer one is refused."""

    @classmethod
    @abstractmethod
    def open_model(cls, config: R, folder: Path, searches: Sequence[Any]) -> Recognise:
        """Load a model's folder, and nothing else."""

    @classmethod
    def open_aligner(cls, config: R, folder: Path, search: Any) -> "ForcedAligner | None":
        """Load it to align what `search` gives, or else transcripts. Not every model can."""
        return None

    @abstractmethod
    def save_model(self, model: "nn.Module", folder: Path) -> None: ...

    @abstractmethod
    def install_search(self, folder: Path) -> None:
        """Put what the decoding settings call for, such as a graph, into a model's folder."""

    @abstractmethod
    def search_files(self) -> list[Path]:
        """The files that `install_search` takes."""

    def references(self, data: Path) -> Hypotheses:
        """A data directory's transcripts, in the unit that the model gives."""
        return read_transcripts(data / "text")

    def scorer(self) -> Scorer:
        return Scorer.of(self.config.score)

    def prepare_inference(self, queue: Queue) -> None:
        self.refuse_long_utterances(self.max_decoded_frames, "decoding")

    def export(self, model: "nn.Module", folder: Path) -> None:
        self.save_model(model, folder)
        CmvnPrior.of(self.experiment.features / TRAIN).write(folder)
        self._install(folder)

    def _install(self, folder: Path) -> None:
        self.install_search(folder)
        _write_search(self.config.decode.grid()[0], folder)

    def inference_inputs(self) -> Mapping[str, Any]:
        return {
            "decode": self.config.decode.model_dump(mode="json", exclude_defaults=True),
            "search": [stamps.digest_files([path]) for path in self.search_files()],
            **self.scoring_inputs(),
        }

    def scoring_inputs(self) -> Mapping[str, Any]:
        return self.config.score.fingerprint()

    def infer(self, queue: Queue) -> list[Path]:
        self._install(self.experiment.final)
        queue.submit(self.tune, queue.jobs)
        results = self._gather(DEV, queue.jobs)
        queue.submit(self.decode, queue.jobs)
        for name in self.experiment.evaluated[1:]:
            results += self._gather(name, queue.jobs)
        return results

    def tune(self, job: Job) -> None:
        self._write_part(DEV, job)

    def decode(self, job: Job) -> None:
        for name in self.experiment.evaluated[1:]:
            self._write_part(name, job)

    def _searches(self, name: str) -> Sequence[SearchSettings]:
        if name == DEV:
            return self.config.decode.grid()
        return [read_search(self.config, self.experiment.final)]

    def _write_part(self, name: str, job: Job) -> None:
        for number, hypotheses in enumerate(self.recognise(name, job, self._searches(name))):
            table = {utterance: " ".join(words) for utterance, words in hypotheses.items()}
            write_table(self.experiment.folder / name / f"search-{number}.{job.number}.txt", table)

    def inputs(self, name: str, job: Job) -> Iterator[tuple[str, Matrix]]:
        features = FeatureSet(self.experiment.features / name, self.config.input)
        for utterance in job.work_through(list(features.frames), f"decoding {name}"):
            yield utterance, features.read(utterance)

    def recognise(self, name: str, job: Job, searches: Sequence[Any]) -> list[Hypotheses]:
        """A job's hypotheses for a set, under each search."""
        recognise = self.open_model(self.config, self.experiment.final, searches)
        found = {utterance: recognise(inputs) for utterance, inputs in self.inputs(name, job)}
        return [{key: each[n] for key, each in found.items()} for n in range(len(searches))]

    def _gather(self, name: str, jobs: int) -> list[Path]:
        """Join the jobs' files, and name the results. On dev, keep the best search."""
        folder, searches = self.experiment.folder / name, self._searches(name)

        def joined(stem: str, suffix: str) -> dict[str, str]:
            parts = (f"{stem}.{job}.{suffix}" for job in range(1, jobs + 1))
            return dict(row for part in parts for row in take_parts(folder, part))

        found = [joined(f"search-{n}", "txt") for n in range(len(searches))]
        best = self._choose(searches, found) if len(searches) > 1 and found[0] else 0
        tables = {
            "hyp.txt": found[best],
            "loglikes.scp": joined("loglikes", "scp"),
        }
        results = [folder / file for file, table in tables.items() if table]
        for path in results:
            write_table(path, tables[path.name])
        return results

    def _choose(
        self, searches: Sequence[SearchSettings], found: Sequence[Mapping[str, str]]
    ) -> int:
        references, scorer = self.references(self.experiment.features / DEV), self.scorer()
        rates = [
            scorer.error_rate(references, {key: table[key].split() for key in references})
            for table in found
        ]
        weights = [
            " ".join(f"{name} {getattr(search, name)[0]:g}" for name in search.tuned)
            for search in searches
        ]
        ranking = sorted(range(len(searches)), key=rates.__getitem__)
        lines = (f"{rates[number]:.2f} {weights[number]}\n" for number in ranking)
        atomic.write_text(self.experiment.folder / DEV / "tuning.txt", "".join(lines))
        _write_search(searches[ranking[0]], self.experiment.final)
        log.info("Best on dev: %s", weights[ranking[0]])
        return ranking[0]

    def score(self, name: str) -> Result | None:
        folder, data = self.experiment.folder / name, DATA / name
        if (folder / "loglikes.scp").exists() and not (folder / "hyp.txt").exists():
            return None
        hypotheses = read_transcripts(self.inferred(name, "hyp.txt"))
        if not (data / "text").exists():
            return None
        references = self.references(data)
        result = self.scorer().report(references, hypotheses, read_table(data / "utt2spk"), folder)
        return self.with_spectrogram(result, name)
