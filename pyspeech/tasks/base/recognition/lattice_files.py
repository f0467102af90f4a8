"""What stage 4 writes of a set's lattices: for its own next step, and for people and Kaldi."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from pyspeech.kaldi import lattices
from pyspeech.kaldi.tables import write_table
from pyspeech.scoring.wer import scored_words
from pyspeech.search.lattice import Lattice
from pyspeech.search.lattice_search import Decoded, LatticeSearch
from pyspeech.storage import atomic
from pyspeech.tasks.base.recognition.lattice_metrics import CONFIDENCES, FIRST_PASS, ORACLE, TABLES
from pyspeech.tasks.base.recognition.settings import SearchSettings


def save(path: Path, utterances: Iterable[tuple[str, Decoded]]) -> None:
    """Keep a job's lattices for the stage's next step, as arrays in a row."""
    with atomic.writing(path) as stream:
        for key, (first, rescored) in utterances:
            passes = [first] if rescored is first else [first, rescored]
            np.save(stream, np.array([key, str(len(passes))]))
            for lattice in passes:
                np.save(stream, lattice.arcs)
                np.save(stream, lattice.frames)


def load(path: Path) -> Iterator[tuple[str, Decoded]]:
    with path.open("rb") as stream:
        while stream.peek(1):
            key, count = np.load(stream).tolist()
            passes = [Lattice(np.load(stream), np.load(stream)) for _ in range(int(count))]
            yield key, Decoded(passes[0], passes[-1])


def write_outputs(
    folder: Path,
    job: int,
    search: LatticeSearch,
    settings: SearchSettings,
    utterances: Iterable[tuple[str, Decoded]],
    references: Mapping[str, Sequence[str]],
) -> None:
    """Write a job's part of each table, and its archive if the settings ask for one."""
    tables: dict[str, dict[str, str]] = {name: {} for name in TABLES}
    with ExitStack() as held:
        archive = folder / f"lat.{job}.gz"
        write = held.enter_context(lattices.writing(archive)) if settings.write_lattices else None
        for key, decoded in utterances:
            found, lattice = search.hypothesis(decoded, settings.nbest), decoded.first_pass
            tables["hyp"][key] = " ".join(found.symbols)
            if found.confidences is not None:
                tables[CONFIDENCES][key] = " ".join(f"{sure:.4f}" for sure in found.confidences)
            if settings.rescores:
                path = lattice.best_path(search.first_weights)
                tables[FIRST_PASS][key] = " ".join(search.spell(path))
            if key in references:
                labels = [search.labels.get(word, -1) for word in scored_words(references[key])]
                tables[ORACLE][key] = " ".join(search.spell(lattice.oracle_path(labels)))
            for rank, each in enumerate(found.nbest, 1):
                scores = each.score, each.acoustic_score, each.language_score
                tables["nbest"][f"{key}-{rank}"] = " ".join(each.symbols)
                tables["nbest_scores"][f"{key}-{rank}"] = " ".join(f"{x:.3f}" for x in scores)
            if write:
                write(key, lattice.arcs, lattice.frames)
    for name, table in tables.items():
        if table:
            write_table(folder / f"{name}.{job}.txt", table)
