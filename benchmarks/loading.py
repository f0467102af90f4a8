"""Measure how fast training batches are made, from synthetic archives in the page cache.

Each row uses a recipe's settings, and counts the frames that one rank is given. A rate per CPU
second includes planning, reading, CMVN and masks. With a worker, it also includes forking, the
passage through shared memory, and all that the training process does to get the batch.
"""

import argparse
import itertools
import resource
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
import yaml
from measure import Cost

from pyspeech.data.inputs import FeatureSet
from pyspeech.data.plans import Examples, Sampling, plan_iteration
from pyspeech.engine.loader import Loader
from pyspeech.engine.task import Task
from pyspeech.experiment.system import Job
from pyspeech.features import cmvn
from pyspeech.jobs.local import core_count
from pyspeech.kaldi.archive import ArchiveWriter
from pyspeech.kaldi.tables import write_table
from pyspeech.tasks.asr.settings import AsrConfig
from pyspeech.tasks.base import labels
from pyspeech.tasks.base.ctc.task import CtcTask
from pyspeech.tasks.base.ctc.utterances import Utterances
from pyspeech.tasks.hybrid.settings import HybridConfig
from pyspeech.tasks.hybrid.task import Corpus, HybridTask
from pyspeech.tasks.speaker import speech_index
from pyspeech.tasks.speaker.settings import SpeakerConfig
from pyspeech.tasks.speaker.speech import SpeechSet
from pyspeech.tasks.speaker.task import SpeakerTask
from pyspeech.tokens.vocabulary import Vocabulary

RECIPES = Path(__file__).resolve().parents[1] / "egs"
STATES, UTTERANCES_PER_SPEAKER = 2000, 25


@dataclass(frozen=True)
class Row:
    title: str
    task: Task[Any]
    batch_size: int
    max_frames: int
    ranks: int = 1

    def steps(self, frames: int) -> Iterator[tuple[Examples, list[Examples]]]:
        """Steps of the middle rank, until it has had so many frames."""
        sampling = Sampling(0, 2, self.batch_size, steps=10**9)
        for step in plan_iteration(
            self.task.plan, len(self.task.training_set.names), sampling
        ).examples:
            share = step.share(self.ranks // 2, self.ranks)
            yield step, share.micro_batches(self.max_frames)
            if (frames := frames - int(share.lengths.sum())) <= 0:
                return

    def rates(self, frames: int, workers: int) -> tuple[float, float]:
        """Millions of frames a second: on the clock, and on the CPU."""
        data, before = self.task.training_set, clocks()
        batches: Iterator[Any]
        if workers:
            loader = Loader(torch.device("cpu"), workers)
            loaded = loader.load(data, self.steps(frames), self.task.shuffle_buffer)
            batches = itertools.chain.from_iterable(each for _, each in loaded)
        else:
            batches = (data.load(part) for _, parts in self.steps(frames) for part in parts)
        millions = sum(int(batch.lengths.numpy().sum()) for batch in batches) / 1e6
        cost = clocks() - before
        return millions / cost.wall, millions / cost.cpu


def clocks() -> Cost:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return Cost(time.perf_counter(), time.process_time() + children.ru_utime + children.ru_stime)


def recipe_settings(name: str) -> Any:
    return yaml.safe_load((RECIPES / f"{name}.yaml").read_text())


def write_features(
    folder: Path, frames: int, mean_length: int, width: int, compression: int | None
) -> dict[str, int]:
    """Noise whose first column, the energy of cepstra, is low in every fifth second."""
    folder.mkdir()
    random = np.random.default_rng(0)
    sizes = random.integers(mean_length // 2, mean_length * 3 // 2, frames // mean_length)
    lengths = {f"u{number:06d}": int(size) for number, size in enumerate(sizes)}
    speakers = {name: f"s{n // UTTERANCES_PER_SPEAKER:05d}" for n, name in enumerate(lengths)}
    noise = random.normal(15, 3, (3 * mean_length, width)).astype(np.float32)
    noise[np.arange(len(noise)) // 100 % 5 == 0, 0] -= 15
    with ArchiveWriter(folder / "feats.ark", folder / "feats.scp", compression=compression) as ark:
        for name, length in lengths.items():
            ark.write(name, noise[random.integers(mean_length) :][:length])
    with ArchiveWriter(folder / "cmvn.ark", folder / "cmvn.scp") as ark:
        for speaker in sorted(set(speakers.values())):
            ark.write(speaker, cmvn.statistics(noise))
    write_table(folder / "utt2spk", speakers)
    write_table(folder / "utt2num_frames", lengths)
    return lengths


def write_labels(folder: Path, lengths: dict[str, int], frames_per_label: int) -> labels.Labels:
    rows = ((name, np.arange(n // frames_per_label, dtype=np.int32)) for name, n in lengths.items())
    labels.write_part(folder, 1, rows)
    labels.join_parts(folder, STATES)
    return labels.Labels.open(folder)


def crops(folder: Path, name: str, width: int) -> Iterator[Row]:
    """VoxCeleb's utterances last about 8 s."""
    config = SpeakerConfig.model_validate(recipe_settings(f"voxceleb/conf/{name}"))
    write_features(folder, 205_000, 800, width, config.features.compression)
    speech = SpeechSet(folder, config)
    speech_index.write_part(folder / "index", Job(1, 1), speech, config)
    speech_index.join_parts(folder / "index", 1, speech)
    index = speech_index.SpeechIndex(folder / "index", speech)
    task = SpeakerTask(config, speech, speech, {}, index)
    yield Row(f"VoxCeleb {name} crops", task, config.train.batch_size, config.train.max_frames)


def spliced_frames(folder: Path) -> Iterator[Row]:
    """Utterances of about 4 s, in a corpus many times the size of the shuffle buffer."""
    config = HybridConfig.model_validate(recipe_settings("an4/conf/dnn"))
    lengths = write_features(folder, 1_000_000, 400, config.features.num_mel_bins, None)
    corpus = Corpus(FeatureSet(folder, config.input), write_labels(folder, lengths, 1))
    counts = labels.read_counts(folder)
    for title, batch_size, ranks in (("256, alone", 256, 1), ("8,192, one rank of 8", 8192, 8)):
        task = HybridTask(corpus, corpus, counts, config.model, 1, config.chunks, config.augment)
        yield Row(f"Spliced frames by {title}", task, batch_size, config.train.max_frames, ranks)


def utterances(folder: Path) -> Iterator[Row]:
    """LibriSpeech's utterances last about 12 s."""
    config = AsrConfig.model_validate(recipe_settings("librispeech/conf/subwords"))
    lengths = write_features(folder, 500_000, 1200, config.features.num_mel_bins, None)
    tokens = write_labels(folder, lengths, 25)
    data = Utterances(FeatureSet(folder, config.input), tokens, list(lengths), {})
    vocabulary: Vocabulary = None  # type: ignore[assignment]  # Loading does not use it.
    task = CtcTask(config, config.batches, vocabulary, data, data, {})
    yield Row("LibriSpeech Conformer", task, config.train.batch_size, config.train.max_frames)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=5_000_000, help="frames for each rate")
    parser.add_argument("--only", nargs="+", choices=["ecapa", "xvector", "frames", "conformer"])
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    # Freeing a large block makes glibc keep smaller ones, as stage 3 tells it to.
    np.empty(30 << 20, np.uint8)
    makers: dict[str, Callable[[Path], Iterator[Row]]] = {
        "ecapa": lambda folder: crops(folder, "ecapa", 80),
        "xvector": lambda folder: crops(folder, "xvector", 30),
        "frames": spliced_frames,
        "conformer": utterances,
    }
    print(f"Millions of frames a second, on {core_count()} cores. Two workers need three idle ones")
    print(f"{'':42}{'per CPU second':^30}{'on the clock':^30}")
    columns = "in line", "1 worker", "2 workers", "1 worker", "2 workers", "ratio"
    print(f"{'':40}", *(f"{column:>10}" for column in columns), sep="")
    for name in arguments.only or makers:
        with tempfile.TemporaryDirectory() as scratch:
            for row in makers[name](Path(scratch, name)):
                none, one, two = (row.rates(arguments.frames, workers) for workers in range(3))
                rates = [none[1], one[1], two[1], one[0], two[0], two[0] / one[0]]
                print(f"{row.title:40}", *(f"{rate:10.2f}" for rate in rates), sep="", flush=True)


if __name__ == "__main__":
    main()
