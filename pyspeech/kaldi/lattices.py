"""Kaldi's lattices: archives of ours for its programs, and decoding with its own."""

import gzip
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from pyspeech.kaldi import programs
from pyspeech.storage import atomic

PROGRAMS = ("latgen-faster-mapped", "lattice-scale", "lattice-add-penalty", "lattice-best-path")


@contextmanager
def writing(path: Path) -> Iterator[Callable[[str, np.ndarray, np.ndarray], None]]:
    """Give a function that adds a compact lattice, in Kaldi's text form, to a gzipped archive.

    It takes a key, arcs in order of their sources, and each node's frame. The last node is final.
    Kaldi counts time in transition ids, so an arc gets the id 1 for each of its frames.
    """

    def write(key: str, arcs: np.ndarray, frames: np.ndarray) -> None:
        lengths = (frames[arcs["target"]] - frames[arcs["source"]]).tolist()
        rows = arcs[["source", "target", "word", "graph", "acoustic"]].tolist()
        lines = (
            f"{source} {target} {word} {graph:.7g},{acoustic:.7g},{'_'.join('1' * length)}\n"
            for (source, target, word, graph, acoustic), length in zip(rows, lengths, strict=True)
        )
        archive.write(f"{key} \n{''.join(lines)}{len(frames) - 1}\n\n".encode())

    with atomic.writing(path) as stream, gzip.GzipFile("", "wb", 6, stream, mtime=0) as archive:
        yield write


def generate(
    model: Path,
    graph: Path,
    log_likelihoods: Path,
    lattices: Path,
    *,
    acoustic_scale: float,
    beam: float,
    max_active: int,
) -> None:
    programs.run(
        [
            "latgen-faster-mapped",
            f"--acoustic-scale={acoustic_scale}",
            f"--beam={beam}",
            f"--lattice-beam={beam / 2}",
            f"--max-active={max_active}",
            f"--min-active={min(200, max_active)}",
            "--allow-partial=true",
            *(str(path.absolute()) for path in (model, graph)),
            *(f"ark:{path.absolute()}" for path in (log_likelihoods, lattices)),
        ]
    )


def best_paths(
    lattices: Path, acoustic_scale: float, word_penalty: float
) -> Iterator[tuple[str, list[int]]]:
    """Each utterance's best word ids under these weights."""
    output = programs.run(
        [
            "lattice-scale",
            f"--acoustic-scale={acoustic_scale}",
            f"ark:{lattices.absolute()}",
            "ark:-",
        ],
        ["lattice-add-penalty", f"--word-ins-penalty={word_penalty}", "ark:-", "ark:-"],
        ["lattice-best-path", "ark:-", "ark,t:-"],
    )
    for line in output.splitlines():
        utterance, *labels = line.split()
        yield utterance.decode(), [int(label) for label in labels]
