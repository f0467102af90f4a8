"""A corpus of random features and letters, stored as stages 1 and 2 would leave it."""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from string import ascii_lowercase
from typing import TYPE_CHECKING, Any

import numpy as np

from pyspeech.data.inputs import FeatureSet
from pyspeech.experiment.config import Config
from pyspeech.experiment.layout import DEV, SETS, TRAIN, Experiment
from pyspeech.experiment.registry import find_system
from pyspeech.experiment.system import Job
from pyspeech.features import cmvn
from pyspeech.gpu_check.networks import BINS
from pyspeech.kaldi.archive import ArchiveWriter
from pyspeech.kaldi.tables import read_table, write_table
from pyspeech.tasks.base import labels
from pyspeech.tasks.hybrid.settings import HybridConfig

if TYPE_CHECKING:
    from pyspeech.engine.task import Task

_STATES = 2000
_FRAMES_PER_LETTER = 10


class _InThisProcess:
    jobs = 1

    def submit(self, work: Callable[[Job], None], jobs: int = 1, *, gpu: bool = False) -> None:
        for number in range(1, jobs + 1):
            work(Job(number, jobs))


@contextmanager
def quietly() -> Iterator[None]:
    """Log only errors. What the stages say of a random corpus is of no use."""
    logging.disable(logging.WARNING)
    try:
        yield
    finally:
        logging.disable(logging.NOTSET)


@quietly()
def write_corpus(folder: Path, configs: Iterable[Config], *, tiny: bool) -> None:
    """Every speaker has the same utterances, so that a large set takes little room."""
    random = np.random.default_rng(0)
    lengths = random.integers(30, 50, 6) if tiny else random.integers(200, 1200, 128)
    total = np.zeros((2, BINS + 1))
    with ArchiveWriter(folder / "feats.ark", folder / "feats.scp") as writer:
        for number, length in enumerate(lengths):
            matrix = random.normal(10, 3, (length, BINS)).astype(np.float32)
            writer.write(f"{number:03d}", matrix)
            total += cmvn.statistics(matrix)
    with ArchiveWriter(folder / "cmvn.ark", folder / "cmvn.scp") as writer:
        writer.write("all", total)

    sets = {name: _tables(folder, lengths.tolist(), name, tiny) for name in SETS}
    for config in configs:
        experiment = _experiment(folder, config)
        for name, tables in sets.items():
            for place in experiment.data / name, experiment.features / name:
                place.mkdir(parents=True, exist_ok=True)
                for file, table in tables.items():
                    write_table(place / file, table)
        system = find_system(config.task)(experiment)
        if not system.targets.exists():
            system.targets.mkdir(parents=True)
            if isinstance(config, HybridConfig):
                _write_states(system.targets, sets)
            else:
                system.make_targets(_InThisProcess())


def _tables(folder: Path, lengths: list[int], name: str, tiny: bool) -> dict[str, dict[str, Any]]:
    random, places = np.random.default_rng(0), list(read_table(folder / "feats.scp").values())
    speakers = [f"{name}{n:02d}" for n in range(32 if name == TRAIN and not tiny else 2)]
    letters = (random.choice([*ascii_lowercase], n // _FRAMES_PER_LETTER) for n in lengths)
    texts = list(map("".join, letters))
    numbers = range(len(lengths) if name == TRAIN else 4)
    rows = {f"{speaker}-{n:03d}": (speaker, n) for speaker in speakers for n in numbers}
    return {
        "feats.scp": {key: places[n] for key, (_, n) in rows.items()},
        "utt2num_frames": {key: lengths[n] for key, (_, n) in rows.items()},
        "text": {key: texts[n] for key, (_, n) in rows.items()},
        "utt2spk": {key: speaker for key, (speaker, _) in rows.items()},
        "cmvn.scp": dict.fromkeys(speakers, read_table(folder / "cmvn.scp")["all"]),
    }


def _write_states(targets: Path, sets: Mapping[str, Mapping[str, Mapping[str, Any]]]) -> None:
    """Random alignments, in place of a flat start."""
    random = np.random.default_rng(0)
    for name in TRAIN, DEV:
        (targets / name).mkdir()
        lengths = sets[name]["utt2num_frames"].items()
        rows = ((key, random.integers(_STATES, size=n, dtype=np.int32)) for key, n in lengths)
        labels.write_part(targets / name, 1, rows)
        labels.join_parts(targets / name, _STATES)


def _experiment(folder: Path, config: Config) -> Experiment[Any]:
    return Experiment(folder, config, folder / "data")


def open_task(folder: Path, config: Config) -> "Task[Any]":
    from pyspeech.tasks.hybrid.task import Corpus, HybridTask

    experiment = _experiment(folder, config)
    system = find_system(config.task)(experiment)
    if not isinstance(config, HybridConfig):
        return system.build_task()
    train, dev = (
        Corpus(
            FeatureSet(experiment.features / name, config.input),
            labels.Labels.open(system.targets / name),
        )
        for name in (TRAIN, DEV)
    )
    settings = config.model, config.frames_per_label, config.chunks, config.augment
    return HybridTask(train, dev, labels.read_counts(system.targets / TRAIN), *settings)
