"""The hybrid's part in stages 2 to 5."""

import logging
import shutil
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pyspeech.data.inputs import FeatureSet, Matrix
from pyspeech.errors import UserError
from pyspeech.experiment.final import WEIGHTS_FILE
from pyspeech.experiment.layout import DEV, TRAIN
from pyspeech.experiment.system import Job, Queue
from pyspeech.graphs.graph import GRAPH_FILE, WORDS_FILE
from pyspeech.graphs.states import States
from pyspeech.kaldi import lattices, programs
from pyspeech.storage import stamps
from pyspeech.tasks.base import labels
from pyspeech.tasks.hybrid import decoding, state_labels
from pyspeech.tasks.hybrid.kaldi_targets import KaldiTargets
from pyspeech.tasks.hybrid.own_targets import OwnTargets
from pyspeech.tasks.hybrid.settings import HybridConfig
from pyspeech.tasks.inventories import find_beside
from pyspeech.tasks.recognition.graph_search import (
    GRAPH,
    TRANSITION_MODEL,
    GraphSearch,
    install_graph,
)
from pyspeech.tasks.recognition.system import Hypotheses, Recognise, RecogniserSystem

if TYPE_CHECKING:
    from torch import nn

    from pyspeech.engine.inventory import Source
    from pyspeech.inference.word_times import ForcedAligner
    from pyspeech.tasks.hybrid.model import AcousticModel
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
    def _graph(self) -> Path | None:
        return self._kaldi.graph if self._kaldi else self._own.language_model.graph

    def check(self) -> None:
        for name in ("alignments", "dev_alignments"):
            if (path := getattr(self.config.targets, name)) and not path.exists():
                raise UserError(f"targets.{name}: {path} does not exist")
        if self._kaldi and not self._graph:
            if self.config.decode.decoder == "kaldi":
                raise UserError("Kaldi's decoder needs its graph: give --set decode.graph=DIR")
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
        return {"lexicon": stamps.digest_files([self._own.lexicon_file])}

    def make_targets(self, queue: Queue) -> list[Path]:
        if self._kaldi:
            queue.submit(self.import_alignments)
        else:
            queue.submit(self.flat_start)
            queue.submit(self.align, queue.jobs)
            for name in self.experiment.labelled:
                labels.join_parts(self.targets / name, self._own.states().count)
        return [self.targets / name / "counts.json" for name in self.experiment.labelled]

    def import_alignments(self, job: Job) -> None:
        assert self._kaldi
        self._kaldi.import_alignments()

    def flat_start(self, job: Job) -> None:
        self._own.flat_start()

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
        task = HybridTask(train, dev, counts, *settings, sets)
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

        if path := find_beside(source, "states.json"):
            return state_labels.of_states(States.read(path))
        if not self._kaldi:
            return None
        # Imported pdfs are ours if they came with the same model, or have the very same priors.
        ours = self._kaldi.home / TRANSITION_MODEL
        theirs = find_beside(source, f"{GRAPH}/{TRANSITION_MODEL}")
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
            shutil.copyfile(self.targets / "states.json", folder / "states.json")
            shutil.copyfile(self._own.lexicon_file, folder / "lexicon.txt")

    # Stage 4

    def search_files(self) -> list[Path]:
        return [self._graph / GRAPH_FILE, self._graph / WORDS_FILE] if self._graph else []

    def install_search(self, folder: Path) -> None:
        kaldi = self._kaldi if self._graph else None
        install_graph(folder, self._graph, kaldi.transition_model if kaldi else None)

    @classmethod
    def open_model(cls, config: HybridConfig, folder: Path, searches: Sequence[Any]) -> Recognise:
        if not (folder / GRAPH).exists():
            raise UserError(f"{folder} has no graph; run stage 4 with --set decode.graph=DIR")
        model, graph = _load(config, folder), GraphSearch(folder, searches)

        def recognise(inputs: Matrix) -> list[list[str]]:
            scores = model.log_likelihoods(inputs)
            return [graph.words(scores, search) for search in searches]

        return recognise

    @classmethod
    def open_aligner(
        cls, config: HybridConfig, folder: Path, search: Any
    ) -> "ForcedAligner | None":
        from pyspeech.tasks.hybrid.aligner import HybridAligner

        # Kaldi's states come with neither their tree nor a lexicon.
        return None if config.targets.alignments else HybridAligner(config, folder)

    def recognise(self, name: str, job: Job, searches: Sequence[Any]) -> list[Hypotheses]:
        settings, final = self.config.decode, self.experiment.final
        archive = (self.experiment.folder / name / f"loglikes.{job.number}.ark").absolute()
        if settings.write_log_likelihoods or settings.decoder == "kaldi" or not self._graph:
            model = _load(self.config, final)
            scores = ((key, model.log_likelihoods(x)) for key, x in self.inputs(name, job))
            decoding.write_log_likelihoods(scores, archive)
        if not self._graph:
            return []
        if settings.decoder == "kaldi":
            return decoding.decode_with_kaldi(archive, final / GRAPH, settings.grid()[0], searches)
        return super().recognise(name, job, searches)


def _load(config: HybridConfig, folder: Path) -> "AcousticModel":
    from pyspeech.tasks.hybrid.model import AcousticModel

    return AcousticModel.load(folder / WEIGHTS_FILE, config.model)
