"""Decoding log-likelihoods with Kaldi's own programs."""

from collections.abc import Iterator
from pathlib import Path

from pyspeech.kaldi import programs

PROGRAMS = ("latgen-faster-mapped", "lattice-scale", "lattice-add-penalty", "lattice-best-path")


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
