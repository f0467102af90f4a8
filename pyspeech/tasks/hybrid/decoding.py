"""Stage 4 of the hybrid: choose decoding weights on dev, then decode with them."""

import itertools
import logging
import shutil
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from pyspeech import atomic
from pyspeech.data.inputs import FeatureSet, Matrix
from pyspeech.errors import UserError, some
from pyspeech.graphs.decode import Decoder, spoken_words
from pyspeech.graphs.graph import GRAPH_FILE, WORDS_FILE
from pyspeech.kaldi import lattices
from pyspeech.kaldi.alignments import pdf_of_transition
from pyspeech.kaldi.archive import ArchiveWriter, read_matrix
from pyspeech.kaldi.tables import read_table, read_transcripts, write_table
from pyspeech.progress import Progress
from pyspeech.scoring import wer
from pyspeech.stored import Format
from pyspeech.tasks.experiment import DEV, Experiment
from pyspeech.tasks.hybrid.settings import DecodeSettings, HybridConfig
from pyspeech.tasks.system import Job

log = logging.getLogger(__name__)

MODEL_FILE = "model.pt"
TRANSITION_MODEL = "final.mdl"
MAX_DECODED_FRAMES = 60_000
"""Decoding holds a score for every frame and state of an utterance."""

_SEARCH = Format("search", 1)


@dataclass(frozen=True)
class Search:
    """How to search a graph. A model's folder keeps the one that was best on dev."""

    acoustic_scale: float
    word_penalty: float
    beam: float
    max_active: int

    def write(self, model: Path) -> None:
        _SEARCH.write(model / "search.json", asdict(self))

    @classmethod
    def read(cls, model: Path) -> "Search":
        return cls(**_SEARCH.read(model / "search.json"))


def candidates(settings: DecodeSettings) -> list[Search]:
    """The searches to try on dev. The middle of the grid comes first, and so wins a tie."""
    scales, penalties = sorted(set(settings.acoustic_scales)), sorted(set(settings.word_penalties))
    places = sorted(
        itertools.product(range(len(scales)), range(len(penalties))),
        key=lambda at: abs(2 * at[0] - len(scales) + 1) + abs(2 * at[1] - len(penalties) + 1),
    )
    return [Search(scales[s], penalties[p], settings.beam, settings.max_active) for s, p in places]


def install_graph(model: Path, graph: Path, transition_model: Path | None) -> None:
    """Copy a graph into a model's folder."""
    with atomic.building(model / "graph") as folder:
        for name in (GRAPH_FILE, WORDS_FILE):
            shutil.copyfile(graph / name, folder / name)
        if transition_model:
            shutil.copyfile(transition_model, folder / TRANSITION_MODEL)


def check_lengths(features: Path) -> None:
    frames = read_table(features / "utt2num_frames")
    if long := [name for name, count in frames.items() if int(count) > MAX_DECODED_FRAMES]:
        raise UserError(
            f"{features.name}: over the limit of {MAX_DECODED_FRAMES} frames for decoding: "
            f"{some(long)}; cut them with a `segments` file"
        )


@dataclass(frozen=True)
class Decoding:
    """The decoding of one set, with nothing but the model's folder and the set's features."""

    experiment: Experiment[HybridConfig]
    name: str

    @property
    def folder(self) -> Path:
        return self.experiment.folder / self.name

    @property
    def _graph(self) -> Path:
        return self.experiment.final / "graph"

    def count_utterances(self) -> int:
        return len(read_table(self.experiment.features / self.name / "utt2spk"))

    def _searches(self) -> list[Search]:
        if self.name == DEV:
            return candidates(self.experiment.config.decode)
        return [Search.read(self.experiment.final)]

    def run(self, job: Job) -> None:
        """Write one job's hypotheses, in a file for each search."""
        settings = self.experiment.config.decode
        scores = self._log_likelihoods(job)
        archive = self.folder.absolute() / f"loglikes.{job.number}.ark"
        if (
            settings.write_log_likelihoods
            or settings.decoder == "kaldi"
            or not self._graph.exists()
        ):
            with ArchiveWriter(archive, archive.with_suffix(".scp")) as writer:
                for utterance, matrix in scores:
                    writer.write(utterance, matrix)
            locations = read_table(archive.with_suffix(".scp"))
            scores = ((name, read_matrix(name, place)) for name, place in locations.items())
        if not self._graph.exists():
            return
        if settings.decoder == "kaldi":
            found = self._decode_with_kaldi(archive, self.folder / f"lat.{job.number}.ark")
        else:
            found = self._decode(scores)
        for number, hypotheses in enumerate(found):
            table = {utterance: " ".join(words) for utterance, words in hypotheses.items()}
            write_table(self.folder / f"search-{number}.{job.number}.txt", table)

    def _log_likelihoods(self, job: Job) -> Iterator[tuple[str, Matrix]]:
        from pyspeech.tasks.hybrid.model import AcousticModel

        config = self.experiment.config
        model = AcousticModel.load(self.experiment.final / MODEL_FILE, config.model)
        features = FeatureSet(self.experiment.features / self.name, config.input)
        share = job.share(list(features.frames))
        progress = Progress(f"decoding {self.name}", len(share))
        for done, utterance in enumerate(share):
            progress.reach(done)
            yield utterance, model.log_likelihoods(features.read(utterance))

    def _decode(self, scores: Iterator[tuple[str, Matrix]]) -> list[dict[str, list[str]]]:
        searches, transitions = self._searches(), self._graph / TRANSITION_MODEL
        decoders = {
            penalty: Decoder(
                self._graph,
                beam=searches[0].beam,
                max_active=searches[0].max_active,
                word_penalty=penalty,
                pdf_of_label=pdf_of_transition(transitions) if transitions.exists() else None,
            )
            for penalty in {search.word_penalty for search in searches}
        }
        found: list[dict[str, list[str]]] = [{} for _ in searches]
        for utterance, matrix in scores:
            for search, hypotheses in zip(searches, found, strict=True):
                decoder = decoders[search.word_penalty]
                hypotheses[utterance] = decoder.decode(matrix, search.acoustic_scale)
        return found

    def _decode_with_kaldi(self, archive: Path, lattice: Path) -> list[dict[str, list[str]]]:
        """Search once, as Kaldi's recipes do, and try the weights on the lattices."""
        middle = candidates(self.experiment.config.decode)[0]
        lattices.generate(
            self._graph / TRANSITION_MODEL,
            self._graph / GRAPH_FILE,
            archive,
            lattice,
            acoustic_scale=middle.acoustic_scale,
            beam=middle.beam,
            max_active=middle.max_active,
        )
        words = spoken_words(self._graph / WORDS_FILE)
        return [
            {
                utterance: [words[label] for label in labels if label in words]
                for utterance, labels in lattices.best_paths(
                    lattice, search.acoustic_scale, search.word_penalty
                )
            }
            for search in self._searches()
        ]

    def gather(self) -> list[Path]:
        """Join the jobs' files, and name the results. On dev, keep the best search."""
        results = []
        if scores := self._join("loglikes.*.scp"):
            results.append(self.folder / "loglikes.scp")
            write_table(results[-1], scores)
        if self._graph.exists():
            searches = self._searches()
            found = [self._join(f"search-{number}.*.txt") for number in range(len(searches))]
            results.append(self.folder / "hyp.txt")
            write_table(
                results[-1], found[self._choose(searches, found) if self.name == DEV else 0]
            )
        return results

    def _join(self, pattern: str) -> dict[str, str]:
        joined = {}
        for part in self.folder.glob(pattern):
            joined.update(read_table(part))
            part.unlink()
        return joined

    def _choose(self, searches: Sequence[Search], found: Sequence[Mapping[str, str]]) -> int:
        references = read_transcripts(self.experiment.features / DEV / "text")
        rates = [
            wer.score(references, {name: text.split() for name, text in hypotheses.items()}).wer
            for hypotheses in found
        ]
        rows = sorted(zip(searches, rates, strict=True), key=lambda row: row[1])
        lines = (f"{s.acoustic_scale:g} {s.word_penalty:g} {rate:.2f}\n" for s, rate in rows)
        atomic.write_text(self.folder / "tuning.txt", "".join(["scale penalty wer\n", *lines]))
        best = rows[0][0]
        best.write(self.experiment.final)
        log.info(
            "Best on dev: acoustic scale %g, word penalty %g",
            best.acoustic_scale,
            best.word_penalty,
        )
        return searches.index(best)
