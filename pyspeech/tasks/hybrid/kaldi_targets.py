"""Stage 2 with alignments from Kaldi or HTK, and with Kaldi's graph."""

import logging
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pyspeech.errors import UserError, some
from pyspeech.experiment.layout import TRAIN, Experiment
from pyspeech.features.speed import name_at
from pyspeech.graphs.graph import GRAPH_FILE, WORDS_FILE
from pyspeech.kaldi.alignments import count_pdfs, read_pdf_alignments
from pyspeech.kaldi.archive import read_archive
from pyspeech.kaldi.tables import read_lengths, read_table
from pyspeech.tasks.base import labels, left_out
from pyspeech.tasks.hybrid.settings import HybridConfig

log = logging.getLogger(__name__)

MAX_PDFS = 100_000
LENGTH_TOLERANCE = 5
"""As in Kaldi's nnet1, features and labels that differ by fewer frames are trimmed to agree."""


@dataclass(frozen=True)
class KaldiTargets:
    experiment: Experiment[HybridConfig]
    folder: Path
    alignments: Path

    @property
    def home(self) -> Path:
        return self.alignments if self.alignments.is_dir() else self.alignments.parent

    @property
    def sources(self) -> dict[str, Path]:
        dev = self.experiment.config.targets.dev_alignments or self.alignments
        return {**dict.fromkeys(self.experiment.labelled, dev), TRAIN: self.alignments}

    @property
    def files(self) -> list[Path]:
        paths = {path for source in self.sources.values() for path in (source, *source.glob("*"))}
        return sorted(path for path in paths if path.name not in (GRAPH_FILE, WORDS_FILE))

    @property
    def transition_model(self) -> Path:
        graph = self.experiment.config.decode.graph
        for folder in (self.home, *((graph, graph.parent) if graph else ())):
            if (folder / "final.mdl").is_file():
                return folder / "final.mdl"
        raise UserError(f"Kaldi's graph needs the final.mdl of its model; put that in {self.home}")

    @property
    def graph(self) -> Path | None:
        """The folder of Kaldi's graph: as set, or else the only one with the alignments."""
        given = self.experiment.config.decode.graph
        if given:
            given = given.parent if given.is_file() else given
            if absent := [
                name for name in (GRAPH_FILE, WORDS_FILE) if not (given / name).is_file()
            ]:
                raise UserError(f"decode.graph: {given} has no {' and no '.join(absent)}")
            return given
        nearby = (self.home, *sorted(self.home.glob("graph*")))
        found = [folder for folder in nearby if (folder / GRAPH_FILE).is_file()]
        if len(found) > 1:
            raise UserError(f"choose a graph with --set decode.graph=DIR: {some(map(str, found))}")
        return found[0] if found else None

    def import_alignments(self) -> None:
        states = self.experiment.config.targets.num_pdfs or count_pdfs(self.alignments)
        for name in self.sources:
            labels.write_part(self.folder / name, 1, self._checked(name, states))
        if states is None:
            arks = (f"ark:{self.folder / name / 'ali.1.ark'}" for name in self.sources)
            states = 1 + max(int(pdfs.max()) for ark in arks for _, pdfs in read_archive(ark))
            log.info("Taking %d pdfs, from the highest label; targets.num_pdfs sets it", states)
        for name in self.sources:
            labels.join_parts(self.folder / name, states)

    def _checked(self, name: str, states: int | None) -> Iterator[tuple[str, NDArray[np.int32]]]:
        source = self.sources[name]
        frames = read_lengths(self.experiment.features / name / "utt2num_frames")
        seen: set[str] = set()
        misfits = []
        for utterance, pdfs in read_pdf_alignments(source):
            if utterance not in frames:
                continue
            if utterance in seen:
                raise UserError(f"{source}: {utterance} is aligned twice")
            seen.add(utterance)
            if abs(len(pdfs) - frames[utterance]) >= LENGTH_TOLERANCE or not len(pdfs):
                misfits.append(f"{utterance} ({frames[utterance]} frames, {len(pdfs)} labels)")
                continue
            limit = states or MAX_PDFS
            if len(outside := pdfs[pdfs >= limit]):
                raise UserError(
                    f"{source}: {utterance} has the label {outside[0]}, but pdf ids run from 0 to "
                    f"{limit - 1}. If these are transition ids, give the alignment directory "
                    "with its final.mdl, or convert them with ali-to-pdf"
                )
            yield utterance, pdfs[: frames[utterance]]
        if misfits:
            raise UserError(
                f"{source}: features and labels differ by {LENGTH_TOLERANCE} frames or more in "
                f"{some(misfits)}; they must be of the same audio, at the same frame rate"
            )
        self._report_unaligned(name, frames, seen)

    def _report_unaligned(self, name: str, frames: Mapping[str, int], aligned: set[str]) -> None:
        source = self.sources[name]
        if not aligned:
            remedy = "targets.alignments" if name == TRAIN else "targets.dev_alignments"
            raise UserError(
                f"{source} has no utterance of the {name} set, such as {next(iter(frames))}; "
                f"set {remedy} to alignments that do"
            )
        absent = frames.keys() - aligned
        originals = read_table(self.experiment.data / name / "utt2spk")
        for speed in self.experiment.config.features.speeds if name == TRAIN else ():
            copies = {name_at(speed, utterance) for utterance in originals}
            if speed != 1 and aligned.isdisjoint(copies):
                log.info("The alignments do not cover speed %g, so training leaves it out", speed)
                absent -= copies
        if absent:
            summary = left_out.summary(name, len(absent), len(absent) + len(aligned))
            log.warning("%s, which have no alignment: %s", summary, some(sorted(absent)))
