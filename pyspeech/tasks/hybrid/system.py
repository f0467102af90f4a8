"""The hybrid's part in stages 2 to 5."""

import logging
import shutil
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pyspeech.data.inputs import FeatureSet
from pyspeech.errors import UserError
from pyspeech.experiment.final import WEIGHTS_FILE
from pyspeech.experiment.layout import DEV, TRAIN
from pyspeech.experiment.system import Job, Queue
from pyspeech.graphs.graph import GRAPH_FILE, WORDS_FILE
from pyspeech.graphs.states import States
from pyspeech.inference.exported import is_exported, open_exported
from pyspeech.inference.runner import Outputs, Runner
from pyspeech.kaldi import lattices, programs
from pyspeech.kaldi.archive import ArchiveWriter
from pyspeech.search.graph_search import TRANSITION_MODEL, search_with_kaldi
from pyspeech.storage import stamps
from pyspeech.tasks.base import labels
from pyspeech.tasks.base.inventories import find_beside
from pyspeech.tasks.base.recognition.graph_files import GRAPH, install_graph
from pyspeech.tasks.base.recognition.language_model import LanguageModel
from pyspeech.tasks.base.recognition.system import Hypotheses, RecogniserSystem
from pyspeech.tasks.hybrid import state_labels
from pyspeech.tasks.hybrid.kaldi_targets import KaldiTargets
from pyspeech.tasks.hybrid.own_targets import OwnTargets
from pyspeech.tasks.hybrid.recogniser import HybridRecogniser
from pyspeech.tasks.hybrid.settings import HybridConfig

if TYPE_CHECKING:
    from torch import nn

    from pyspeech.engine.inventory import Source
    from pyspeech.tasks.hybrid.task import HybridTask

log = logging.getLogger(__name__)


class HybridSystem(RecogniserSystem[HybridConfig]):
    config_class = HybridConfig
    max_decoded_frames = 60_000

    @cached_property
    def _own(self) -> OwnTargets:
        return OwnTargets(self.experiment, self.targets)

    @cached_property
    def _kaldi(self) -> KaldiTargets | None:
        alignments = self.config.targets.alignments
        return KaldiTargets(self.experiment, self.targets, alignments) if alignments else None

    @property
    def language_model(self) -> LanguageModel:
        # No lexicon goes into imported targets, so none may go into a model that is kept with them.
        return super().language_model if self._kaldi else self._own.language_model

    @property
    def _graph(self) -> Path | None:
        return self._kaldi.graph if self._kaldi else self._own.language_model.graph

    @property
    def uses_lattices(self) -> bool:
        return super().uses_lattices and self._graph is not None

    def check(self) -> None:
        super().check()
        for name in ("alignments", "dev_alignments"):
            if (path := getattr(self.config.targets, name)) and not path.exists():
                raise UserError(f"targets.{name}: {path} does not exist")
        if self._kaldi and self.config.realign_before:
            log.warning("imported alignments come without their tree, so they are not realigned")
        if self._kaldi and not self._graph:
            if self.config.decode.decoder == "kaldi":
                raise UserError("Kaldi's decoder needs its graph: give --set decode.graph=DIR")
            if self.config.decode.needs_lattices:
                raise UserError("lattices need a graph: give --set decode.graph=DIR")
            log.warning("without decode.graph, stage 4 writes log-likelihoods and decodes nothing")
        for name in lattices.PROGRAMS if self.config.decode.decoder == "kaldi" else ():
            programs.find(name)

    # Stage 2

    def target_settings(self) -> Mapping[str, Any]:
        used = (
            {"alignments", "dev_alignments", "num_pdfs"} if self.config.targets.alignments else None
        )
        given = self.config.targets.model_dump(mode="json", include=used, exclude_defaults=True)
        return {**given, "more_dev_sets": list(self.config.more_dev_sets)}

    def target_inputs(self) -> Mapping[str, str]:
        # Transcripts align the training set, and choose the decoding weights on dev.
        self.require_transcripts(
            *(self.experiment.labelled if not self._kaldi else (DEV,) if self._graph else ())
        )
        if self._kaldi:
            return {"alignments": stamps.digest_dates(self._kaldi.files)}
        return {"lexicon": self._own.lexicon_fingerprint()}

    def make_targets(self, queue: Queue) -> list[Path]:
        if self._kaldi:
            queue.submit(self.import_alignments)
        else:
            queue.submit(self.flat_start, gpu=True)
            queue.submit(self.align, self.count_jobs(queue, self.experiment.labelled), gpu=True)
            self._own.join_alignments()
        return [self.targets / name / "counts.json" for name in self.experiment.labelled]

    def import_alignments(self, job: Job) -> None:
        assert self._kaldi
        self._kaldi.import_alignments()

    def flat_start(self, job: Job) -> None:
        self._own.flat_start(job.device)

    def align(self, job: Job) -> None:
        self._own.align(job)

    def prepare_inference(self, queue: Queue) -> None:
        super().prepare_inference(queue)
        if not self._kaldi and not (self._own.language_model.graph / GRAPH_FILE).exists():
            queue.submit(self.build_graph)

    def build_graph(self, job: Job) -> None:
        self._own.build_graph()

    # Stage 3

    def build_task(self) -> "HybridTask":
        from pyspeech.engine.inventory import Inventory
        from pyspeech.tasks.hybrid.realignment import transcript_aligner
        from pyspeech.tasks.hybrid.task import Corpus, HybridTask

        config = self.config
        sets = {
            name: Corpus(
                FeatureSet(self.experiment.features / name, config.input),
                labels.Labels.open(self.targets / name),
            )
            for name in self.experiment.labelled
        }
        train, dev = sets.pop(TRAIN), sets.pop(DEV)
        counts = labels.read_counts(self.targets / TRAIN)
        settings = config.model, config.frames_per_label, config.chunks, config.augment
        task = HybridTask(train, dev, counts, *settings, sets, config.mmi)
        if config.realign_before and not self._kaldi:
            task.realign_with(transcript_aligner(self._own), config.realign_before)
        blocks = config.model.subsampling // config.frames_per_label
        task.output_inventory = Inventory(self._labels(), task.model_for, self._recover, blocks)
        return task

    def _labels(self) -> list[str]:
        if self._kaldi:
            counts = labels.read_counts(self.targets / TRAIN).tolist()
            return state_labels.of_pdfs(self._kaldi.home, counts)
        return state_labels.of_states(self._own.states())

    def _recover(self, source: "Source") -> list[str] | None:
        from pyspeech.tasks.hybrid.model import log_priors

        if path := find_beside(source, States.FILE, self.experiment.data):
            return state_labels.of_states(States.read(path))
        if not self._kaldi:
            return None
        # Imported pdfs are ours if they came with the same model, or have the very same priors.
        ours = self._kaldi.home / TRANSITION_MODEL
        theirs = find_beside(source, f"{GRAPH}/{TRANSITION_MODEL}", self.experiment.data)
        if theirs and ours.is_file() and theirs.read_bytes() == ours.read_bytes():
            return self._labels()
        priors = log_priors(labels.read_counts(self.targets / TRAIN))
        same = "log_priors" in source.weights and priors.equal(source.weights["log_priors"])
        return self._labels() if same else None

    def save_model(self, model: "nn.Module", folder: Path) -> None:
        from pyspeech.tasks.hybrid.model import AcousticModel

        assert isinstance(model, AcousticModel)
        model.save(folder / WEIGHTS_FILE, self._labels())
        if not self._kaldi:
            shutil.copyfile(self.targets / States.FILE, folder / States.FILE)
            self._own.save_lexicon(folder)

    # Stage 4

    def search_files(self) -> list[Path]:
        return [self._graph / GRAPH_FILE, self._graph / WORDS_FILE] if self._graph else []

    def install_search(self, folder: Path) -> None:
        kaldi = self._kaldi if self._graph else None
        install_graph(folder, self._graph, kaldi.transition_model if kaldi else None)

    @classmethod
    def open_recogniser(
        cls, config: HybridConfig, folder: Path, searches: Sequence[Any], device: str
    ) -> HybridRecogniser:
        if is_exported(folder):
            return HybridRecogniser(config, folder, searches, open_exported(folder, device))
        from pyspeech.tasks.hybrid.model import AcousticModel

        model = AcousticModel.load(folder / WEIGHTS_FILE, config.model, device)
        return HybridRecogniser(config, folder, searches, model.runner())

    def _archive(self, name: str, job: Job, stem: str = "loglikes") -> Path:
        return (self.experiment.folder / name / f"{stem}.{job.number}.ark").absolute()

    def network_outputs(self, runner: Runner, name: str, job: Job) -> Iterator[tuple[str, Outputs]]:
        """Where the settings or Kaldi's decoder need them, they are also written as they pass."""
        outputs, settings = super().network_outputs(runner, name, job), self.config.decode
        if self._graph and settings.decoder != "kaldi" and not settings.write_log_likelihoods:
            yield from outputs
            return
        archive = self._archive(name, job)
        with ArchiveWriter(archive, archive.with_suffix(".scp")) as writer:
            for utterance, each in outputs:
                writer.write(utterance, each["log_likelihoods"])
                yield utterance, each

    def recognise(self, name: str, job: Job, searches: Sequence[Any]) -> Sequence[Hypotheses]:
        settings = self.config.decode
        if self._graph and settings.decoder != "kaldi":
            return super().recognise(name, job, searches)
        super().recognise(name, job, ())  # With no search, this only writes the log-likelihoods.
        if not self._graph:
            return []
        return search_with_kaldi(
            self.experiment.final / GRAPH,
            self._archive(name, job),
            self._archive(name, job, "lat"),
            settings.grid()[0].graph_options,
            [search.graph_options for search in searches],
        )
