"""The hybrid's part in stages 2 to 5."""

import logging
import shutil
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pyspeech import stamps
from pyspeech.data.inputs import FeatureSet
from pyspeech.errors import UserError
from pyspeech.graphs.graph import GRAPH_FILE, WORDS_FILE
from pyspeech.kaldi import lattices, programs
from pyspeech.tasks.experiment import DATA, DEV, TEST, TRAIN
from pyspeech.tasks.hybrid import decoding, labels
from pyspeech.tasks.hybrid.decoding import Decoding
from pyspeech.tasks.hybrid.kaldi_targets import KaldiTargets
from pyspeech.tasks.hybrid.own_targets import OwnTargets
from pyspeech.tasks.hybrid.settings import HybridConfig
from pyspeech.tasks.recognition import score_words
from pyspeech.tasks.system import Job, Queue, Result, System

if TYPE_CHECKING:
    from torch import nn

    from pyspeech.tasks.hybrid.task import HybridTask

log = logging.getLogger(__name__)


class Hybrid(System[HybridConfig]):
    config_class = HybridConfig

    @cached_property
    def _own(self) -> OwnTargets:
        return OwnTargets(self.experiment, self.targets)

    @cached_property
    def _kaldi(self) -> KaldiTargets | None:
        alignments = self.config.targets.alignments
        return KaldiTargets(self.experiment, self.targets, alignments) if alignments else None

    def _graph(self) -> tuple[Path, Path | None] | None:
        """The graph's folder, with Kaldi's transition model if the graph is Kaldi's."""
        if not self._kaldi:
            return self._own.graph, None
        graph = self._kaldi.graph
        return (graph, self._kaldi.transition_model) if graph else None

    def check(self) -> None:
        if self._kaldi and not self._graph():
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
        return self.config.targets.model_dump(mode="json", include=used, exclude_defaults=True)

    def target_inputs(self) -> Mapping[str, str]:
        # Transcripts align the training set, and choose the decoding weights on dev.
        transcribed = (TRAIN, DEV) if not self._kaldi else (DEV,) if self._kaldi.graph else ()
        for name in transcribed:
            if not (DATA / name / "text").exists():
                raise UserError(f"{DATA / name} has no `text`; a recogniser needs transcripts")
        if self._kaldi:
            return {"alignments": stamps.digest_dates(self._kaldi.files)}
        return {"lexicon": stamps.digest_files([self._own.lexicon_file])}

    def make_targets(self, queue: Queue) -> list[Path]:
        if self._kaldi:
            queue.submit(self.import_alignments)
        else:
            queue.submit(self.flat_start)
            queue.submit(self.align, queue.width)
            for name in (TRAIN, DEV):
                labels.join_parts(self.targets / name, self._own.states().count)
        return [self.targets / name / "counts.json" for name in (TRAIN, DEV)]

    def import_alignments(self, job: Job) -> None:
        assert self._kaldi
        self._kaldi.import_alignments()

    def flat_start(self, job: Job) -> None:
        self._own.flat_start()

    def align(self, job: Job) -> None:
        self._own.align(job)

    def prepare_inference(self, queue: Queue) -> None:
        for name in (DEV, TEST):
            decoding.check_lengths(self.experiment.features / name)
        if not self._kaldi and not (self._own.graph / GRAPH_FILE).exists():
            queue.submit(self.build_graph)

    def build_graph(self, job: Job) -> None:
        self._own.build_graph()

    # Stage 3

    def build_task(self) -> "HybridTask":
        from pyspeech.tasks.hybrid.task import Corpus, HybridTask

        config = self.config
        train, dev = (
            Corpus(
                FeatureSet(self.experiment.features / name, config.input),
                labels.Labels.open(self.targets / name),
            )
            for name in (TRAIN, DEV)
        )
        counts = labels.read_counts(self.targets / TRAIN)
        return HybridTask(
            train, dev, counts, config.model, config.frames_per_label, config.chunks, config.augment
        )

    def export(self, model: "nn.Module", folder: Path) -> None:
        from pyspeech.tasks.hybrid.model import AcousticModel

        assert isinstance(model, AcousticModel)
        model.save(folder / decoding.MODEL_FILE)
        if not self._kaldi:
            shutil.copyfile(self.targets / "states.json", folder / "states.json")
            shutil.copyfile(self._own.lexicon_file, folder / "lexicon.txt")
        self._install_graph(folder)

    def _install_graph(self, folder: Path) -> None:
        if graph := self._graph():
            decoding.install_graph(folder, *graph)
            decoding.candidates(self.config.decode)[0].write(folder)
        else:
            shutil.rmtree(folder / "graph", ignore_errors=True)

    # Stages 4 and 5

    def inference_inputs(self) -> Mapping[str, Any]:
        graph = self._graph()
        files = [graph[0] / GRAPH_FILE, graph[0] / WORDS_FILE] if graph else []
        return {
            "decode": self.config.decode.model_dump(mode="json"),
            "graph": stamps.digest_files(files),
        }

    def infer(self, queue: Queue) -> list[Path]:
        self._install_graph(self.experiment.final)
        results = []
        for name, work in ((DEV, self.decode_dev), (TEST, self.decode_test)):
            step = Decoding(self.experiment, name)
            queue.submit(work, min(queue.width, step.count_utterances()))
            results += step.gather()
        return results

    def decode_dev(self, job: Job) -> None:
        Decoding(self.experiment, DEV).run(job)

    def decode_test(self, job: Job) -> None:
        Decoding(self.experiment, TEST).run(job)

    def score(self, name: str) -> Result | None:
        folder = self.experiment.folder / name
        if (folder / "loglikes.scp").exists() and not (folder / "hyp.txt").exists():
            return None
        return score_words(DATA / name, folder)
