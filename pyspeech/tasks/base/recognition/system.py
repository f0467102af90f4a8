"""Stages 4 and 5 of a recogniser: choose decoding weights on dev, decode with them, and score."""

import logging
from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from pyspeech.data.cmvn_prior import CmvnPrior
from pyspeech.data.inputs import FeatureSet
from pyspeech.experiment.layout import DEV, TRAIN
from pyspeech.experiment.system import Job, Queue, Result, System, take_parts
from pyspeech.inference.recogniser import RecognitionTask
from pyspeech.inference.runner import Outputs, Runner
from pyspeech.kaldi.tables import read_table, read_transcripts, write_table
from pyspeech.search.hypothesis import Hypothesis
from pyspeech.storage import atomic, stamps, textfile
from pyspeech.storage.records import Format
from pyspeech.tasks.base.job_inputs import read_share
from pyspeech.tasks.base.recognition.scoring import Scorer
from pyspeech.tasks.base.recognition.settings import RecogniserConfig, SearchSettings
from pyspeech.tasks.base.spectrogram import with_spectrogram

if TYPE_CHECKING:
    from torch import nn

log = logging.getLogger(__name__)

R = TypeVar("R", bound=RecogniserConfig)

Hypotheses = Mapping[str, Hypothesis[str]]
Transcripts = dict[str, list[str]]

_SEARCH = Format("search", 1)
_SEARCH_FILE = "search.json"


def _write_search(search: SearchSettings, model: Path) -> None:
    _SEARCH.write(model / _SEARCH_FILE, search.model_dump(mode="json"))


class RecogniserSystem(System[R], RecognitionTask):
    @classmethod
    def chosen_search(cls, config: R, folder: Path) -> Any:
        return type(config.decode).model_validate(_SEARCH.read(folder / _SEARCH_FILE))

    @abstractmethod
    def save_model(self, model: "nn.Module", folder: Path) -> None: ...

    @abstractmethod
    def install_search(self, folder: Path) -> None:
        """Put what the decoding settings call for, such as a graph, into a model's folder."""

    @abstractmethod
    def search_files(self) -> list[Path]:
        """The files that `install_search` takes."""

    def references(self, data: Path) -> Transcripts:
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

    def choose_on_dev(self, queue: Queue) -> list[Path]:
        """Decode dev under every combination of weights, and keep the best."""
        self._install(self.experiment.final)
        queue.submit(self.tune, jobs := self.count_jobs(queue, [DEV]))
        return self._gather(DEV, jobs)

    def infer(self, queue: Queue) -> list[Path]:
        others = self.experiment.evaluated[1:]
        queue.submit(self.decode, jobs := self.count_jobs(queue, others))
        return [path for name in others for path in self._gather(name, jobs)]

    def tune(self, job: Job) -> None:
        self._write_part(DEV, job)

    def decode(self, job: Job) -> None:
        for name in self.experiment.evaluated[1:]:
            self._write_part(name, job)

    def _searches(self, name: str) -> Sequence[SearchSettings]:
        if name == DEV:
            return self.config.decode.grid()
        return [self.chosen_search(self.config, self.experiment.final)]

    def _write_part(self, name: str, job: Job) -> None:
        for number, hypotheses in enumerate(self.recognise(name, job, self._searches(name))):
            table = {utterance: " ".join(found.symbols) for utterance, found in hypotheses.items()}
            write_table(self.experiment.folder / name / f"search-{number}.{job.number}.txt", table)

    def network_outputs(self, runner: Runner, name: str, job: Job) -> Iterator[tuple[str, Outputs]]:
        features = FeatureSet(self.experiment.features / name, self.config.input)
        return runner.run(read_share(features, job, f"decoding {name}"))

    def recognise(self, name: str, job: Job, searches: Sequence[Any]) -> Sequence[Hypotheses]:
        """A job's hypotheses for a set under each search, from one pass of the network."""
        recogniser = self.open_recogniser(self.config, self.experiment.final, searches, job.device)
        outputs = self.network_outputs(recogniser.runner, name, job)
        found = {utterance: recogniser.search(each) for utterance, each in outputs}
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
        # Lines are split into words as stage 5 splits those of `hyp.txt`.
        rates = [
            scorer.error_rate(references, {key: textfile.words(table[key]) for key in references})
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
        folder, data = self.experiment.folder / name, self.experiment.data / name
        if (folder / "loglikes.scp").exists() and not (folder / "hyp.txt").exists():
            return None
        hypotheses = read_transcripts(self.inferred(name, "hyp.txt"))
        if not (data / "text").exists():
            return None
        references = self.references(data)
        result = self.scorer().report(references, hypotheses, read_table(data / "utt2spk"), folder)
        return with_spectrogram(result, self.experiment, name)
