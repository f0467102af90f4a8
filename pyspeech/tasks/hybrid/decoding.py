"""Log-likelihoods out of the hybrid, and Kaldi's decoder on them."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from pyspeech.data.inputs import Matrix
from pyspeech.graphs.graph import GRAPH_FILE, WORDS_FILE
from pyspeech.kaldi import lattices
from pyspeech.kaldi.archive import ArchiveWriter
from pyspeech.search.graph_decoder import spoken_words
from pyspeech.tasks.recognition.graph_search import TRANSITION_MODEL
from pyspeech.tasks.recognition.settings import SearchSettings
from pyspeech.tasks.recognition.system import Hypotheses


def write_log_likelihoods(scores: Iterable[tuple[str, Matrix]], archive: Path) -> None:
    with ArchiveWriter(archive, archive.with_suffix(".scp")) as writer:
        for utterance, matrix in scores:
            writer.write(utterance, matrix)


def decode_with_kaldi(
    archive: Path, graph: Path, first: SearchSettings, searches: Sequence[SearchSettings]
) -> list[Hypotheses]:
    """Search once under `first`, as Kaldi's recipes do, and try the weights on the lattices."""
    lattice = archive.with_name(archive.name.replace("loglikes", "lat"))
    lattices.generate(
        graph / TRANSITION_MODEL,
        graph / GRAPH_FILE,
        archive,
        lattice,
        acoustic_scale=first.acoustic_scales[0],
        beam=first.beam,
        max_active=first.max_active,
    )
    words = spoken_words(graph / WORDS_FILE)
    return [
        {
            utterance: [words[label] for label in labels if label in words]
            for utterance, labels in lattices.best_paths(
                lattice, search.acoustic_scales[0], search.word_penalties[0]
            )
        }
        for search in searches
    ]
