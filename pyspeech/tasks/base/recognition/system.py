"""Stages 4 and 5 of a recogniser: choose decoding weights on dev, decode with them, and score."""

import logging
from abc import abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from pyspeech.data.cmvn_prior import CmvnPrior
from pyspeech.data.inputs import FeatureSet
from pyspeech.data.speech_mean import measure_speech_mean, write_speech_mean
from pyspeech.errors import UserError
from pyspeech.experiment.layout import DEV, TRAIN
from pyspeech.experiment.system import Job, Queue, Result, System, take_parts
from pyspeech.graphs.graph import GRAPH_FILE, WORDS_FILE
from pyspeech.inference.recogniser import RecognitionTask
from pyspeech.inference.runner import Outputs, Runner
from pyspeech.kaldi.tables import read_table, read_transcripts, write_table
from pyspeech.pretrained import causal_lm
from pyspeech.search import tuning
from pyspeech.search.graph_decoder import spoken_words
from pyspeech.search.hypothesis import Hypothesis
from pyspeech.storage import atomic, stamps, textfile
from pyspeech.storage.records import Format
from pyspeech.tasks.base.job_inputs import read_share
from pyspeech.tasks.base.recognition.graph_files import GRAPH
from pyspeech.tasks.base.recognition.language_model import LanguageModel
from pyspeech.tasks.base.recognition.lattice_metrics import TABLES, with_lattice_metrics
from pyspeech.tasks.base.recognition.rescoring_files import RescoringFiles
from pyspeech.tasks.base.recognition.scoring import Scorer
from pyspeech.tasks.base.recognition.settings import RANGES, RecogniserConfig, SearchSettings
from pyspeech.tasks.base.recognition.unknown_words import with_unknown_words
from pyspeech.tasks.base.spectrogram import with_spectrogram

if TYPE_CHECKING:
    from torch import nn

    from pyspeech.search.lattice_search import LatticeSearch
    from pyspeech.tasks.base.recognition.lattice_stage import LatticeStage

log = logging.getLogger(__name__)

R = TypeVar("R", bound=RecogniserConfig)

Hypotheses = Mapping[str, Hypothesis[str]]
Transcripts = dict[str, list[str]]

_SEARCH = Format("search", 1)
_SEARCH_FILE = "search.json"
# It tells dev's jobs which weights to try, and lasts as long as they do.
_POINTS, _POINTS_FILE = Format("grid points", 1), "points.json"


class RecogniserSystem(System[R], RecognitionTask):
    @classmethod
    def chosen_search(cls, config: R, folder: Path) -> Any:
        return type(config.decode).model_validate(_SEARCH.read(folder / _SEARCH_FILE))

    @classmethod
    def open_lattice_search(cls, folder: Path, search: Any, device: str = "cpu") -> "LatticeSearch":
        from pyspeech.search.lattice_search import LatticeSearch

        if not (folder / GRAPH / GRAPH_FILE).exists():
            raise UserError(
                f"n-best lists and phrases need a graph, and {folder} has none; "
                "run stage 4 with --set decode.search=graph"
            )
        options = search.graph_options
        return LatticeSearch(folder, folder / GRAPH, options, search.lattice_beam, device)

    @property
    def language_model(self) -> LanguageModel:
        """By default, one that takes its words from text alone."""
        return LanguageModel(self.experiment, self.targets)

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

    def known_words(self, words: set[str]) -> Collection[str] | None:
        """The words that the final model can give, at least among these; None if unknown."""
        table = self.experiment.final / GRAPH / WORDS_FILE
        return spoken_words(table).values() if table.exists() else None

    @property
    def _rescoring(self) -> RescoringFiles:
        return RescoringFiles(self.language_model, self.experiment.data / "rescoring")

    def check(self) -> None:
        if self.config.decode.rescore_neural:
            causal_lm.require_transformers()

    def prepare_inference(self, queue: Queue) -> None:
        self.refuse_long_utterances(self.max_decoded_frames, "decoding")
        self._rescoring.fetch_neural()
        if (ngram := self._rescoring.ngram) and not ngram.exists():
            queue.submit(self.estimate_rescoring_model)

    def estimate_rescoring_model(self, job: Job) -> None:
        assert self.config.decode.rescore_ngram
        self.language_model.rescoring_arpa(self.config.decode.rescore_ngram)

    def export(self, model: "nn.Module", folder: Path) -> None:
        self.save_model(model, folder)
        CmvnPrior.of(features := self.experiment.features / TRAIN).write(folder)
        if self.config.input.cmvn == "running":
            write_speech_mean(measure_speech_mean(features), folder)
        self._install(folder)

    def _install(self, folder: Path) -> None:
        self.install_search(folder)
        self._rescoring.install(folder)
        self.write_search(self.config.decode.grid()[0], folder)

    def write_search(self, search: SearchSettings, folder: Path) -> None:
        _SEARCH.write(folder / _SEARCH_FILE, search.model_dump(mode="json"))

    def inference_inputs(self) -> Mapping[str, Any]:
        return {
            "decode": self.config.decode.model_dump(mode="json", exclude_defaults=True),
            "search": [stamps.digest_files([path]) for path in self.search_files()],
            **self._rescoring.fingerprint(),
            **self.scoring_inputs(),
        }

    def scoring_inputs(self) -> Mapping[str, Any]:
        return self.config.score.fingerprint()

    @property
    def uses_lattices(self) -> bool:
        return self.config.decode.uses_lattices

    @property
    def _lattice_stage(self) -> "LatticeStage":
        # Its compiled loops take a while to load.
        from pyspeech.tasks.base.recognition.lattice_stage import LatticeStage

        return LatticeStage(self)

    def choose_on_dev(self, queue: Queue) -> list[Path]:
        """Try the decoding weights on dev, and keep the best."""
        self._install(self.experiment.final)
        jobs = self.count_jobs(queue, [DEV])
        if self.uses_lattices:
            self._lattice_stage.choose_on_dev(queue, jobs)
            return self._gather(DEV, jobs)
        return self._gather(DEV, jobs, self._choose_by_decoding(queue, jobs))

    def infer(self, queue: Queue) -> list[Path]:
        others = self.experiment.evaluated[1:]
        queue.submit(self.decode, jobs := self.count_jobs(queue, others), gpu=True)
        return [path for name in others for path in self._gather(name, jobs)]

    def submit_tuning(self, queue: Queue, jobs: int, searches: Sequence[SearchSettings]) -> None:
        """Have jobs decode dev under these settings."""
        points = [{name: getattr(each, name)[0] for name in each.tuned} for each in searches]
        _POINTS.write(path := self.experiment.folder / DEV / _POINTS_FILE, {"points": points})
        try:
            queue.submit(self.tune, jobs, gpu=True)
        finally:
            path.unlink()

    def tune(self, job: Job) -> None:
        folder = self.experiment.folder / DEV
        searches = list(map(self.config.decode.at, _POINTS.read(folder / _POINTS_FILE)["points"]))
        if self.uses_lattices:
            self._lattice_stage.decode_dev(job, *searches)
            return
        for number, hypotheses in enumerate(self.recognise(DEV, job, searches)):
            _write_words(folder / f"search-{number}.{job.number}.txt", hypotheses)

    def rescore_ngram(self, job: Job) -> None:
        self._lattice_stage.rescore_dev(job, neural=False)

    def rescore_neural(self, job: Job) -> None:
        self._lattice_stage.rescore_dev(job, neural=True)

    def decode(self, job: Job) -> None:
        search = self.chosen_search(self.config, self.experiment.final)
        if self.uses_lattices:
            self._lattice_stage.decode(job, search)
            return
        for name in self.experiment.evaluated[1:]:
            for hypotheses in self.recognise(name, job, [search]):
                _write_words(self.experiment.folder / name / f"hyp.{job.number}.txt", hypotheses)

    def network_outputs(self, runner: Runner, name: str, job: Job) -> Iterator[tuple[str, Outputs]]:
        folder, model = self.experiment.features / name, self.experiment.final
        features = FeatureSet(folder, self.config.input, model)
        return runner.run(read_share(features, job, f"decoding {name}"))

    def recognise(self, name: str, job: Job, searches: Sequence[Any]) -> Sequence[Hypotheses]:
        """A job's hypotheses for a set under each search, from one pass of the network."""
        recogniser = self.open_recogniser(self.config, self.experiment.final, searches, job.device)
        outputs = self.network_outputs(recogniser.runner, name, job)
        found = {utterance: recogniser.search(each) for utterance, each in outputs}
        return [{key: each[n] for key, each in found.items()} for n in range(len(searches))]

    def _joined(self, name: str, jobs: int, stem: str, suffix: str = "txt") -> dict[str, str]:
        parts = (f"{stem}.{job}.{suffix}" for job in range(1, jobs + 1))
        folder = self.experiment.folder / name
        return dict(row for part in parts for row in take_parts(folder, part))

    def _gather(self, name: str, jobs: int, best: Mapping[str, str] | None = None) -> list[Path]:
        """Join the jobs' tables, and list the results. `best` is in place of their hypotheses."""
        folder = self.experiment.folder / name
        tables: dict[str, Mapping[str, str]] = {
            f"{stem}.txt": self._joined(name, jobs, stem) for stem in TABLES
        }
        tables["loglikes.scp"] = self._joined(name, jobs, "loglikes", "scp")
        tables["hyp.txt"] = best or tables["hyp.txt"]
        results = [folder / file for file, table in tables.items() if table]
        for path in results:
            write_table(path, tables[path.name])
        return [*results, *sorted(folder.glob("lat.*.gz"))]

    def _choose_by_decoding(self, queue: Queue, jobs: int) -> Mapping[str, str]:
        """Decode dev under each combination of weights, and give the best one's hypotheses."""
        settings, scorer = self.config.decode, self.scorer()
        found: dict[SearchSettings, dict[str, str]] = {}

        def decode(searches: Sequence[SearchSettings]) -> None:
            if new := [search for search in searches if search not in found]:
                self.submit_tuning(queue, jobs, new)
            for number, search in enumerate(new):
                found[search] = self._joined(DEV, jobs, f"search-{number}")

        def error_rates(points: Sequence[tuning.Point]) -> list[float]:
            decode(searches := list(map(settings.at, points)))
            # Lines are split into words as stage 5 splits those of `hyp.txt`.
            words = ({key: textfile.words(found[s][key]) for key in references} for s in searches)
            return [scorer.error_rate(references, each) for each in words]

        decode(grid := settings.grid())
        if len(grid) == 1 or not found[grid[0]]:
            return found[grid[0]]
        references = self.references(self.experiment.features / DEV)
        tuned = tuning.tune(settings.axes(*settings.tuned), RANGES, error_rates)
        atomic.write_text(self.experiment.folder / DEV / "tuning.txt", tuned.table)
        self.write_search(settings.at(tuned.best), self.experiment.final)
        log.info("Best on dev: %s", tuning.describe(tuned.best))
        return found[settings.at(tuned.best)]

    def score(self, name: str) -> Result | None:
        folder, data = self.experiment.folder / name, self.experiment.data / name
        if (folder / "loglikes.scp").exists() and not (folder / "hyp.txt").exists():
            return None
        hypotheses = read_transcripts(self.inferred(name, "hyp.txt"))
        if not (data / "text").exists():
            return None
        references = self.references(data)
        result = self.scorer().report(references, hypotheses, read_table(data / "utt2spk"), folder)
        result = with_unknown_words(result, self.scorer(), references, self.known_words)
        result = with_lattice_metrics(result, self.scorer(), references, hypotheses, folder)
        return with_spectrogram(result, self.experiment, name)


def _write_words(path: Path, hypotheses: Hypotheses) -> None:
    write_table(path, {key: " ".join(found.symbols) for key, found in hypotheses.items()})
