"""A hybrid task small enough to train in a moment, read from real archives."""

from pathlib import Path

import numpy as np
import torch

from inline import train_to_the_end
from pyspeech.data.inputs import FeatureSet
from pyspeech.data.settings import AugmentSettings, ChunkSettings, InputSettings
from pyspeech.engine.distributed.ranks import Ranks
from pyspeech.engine.settings import TrainSettings
from pyspeech.engine.task import Sum
from pyspeech.engine.trainer import Trainer
from pyspeech.features import cmvn
from pyspeech.kaldi.archive import ArchiveWriter
from pyspeech.kaldi.tables import write_table
from pyspeech.nn.encoders.settings import ConvolutionalSettings
from pyspeech.schedule.history import History
from pyspeech.schedule.settings import make_schedule
from pyspeech.tasks.base import labels
from pyspeech.tasks.hybrid.task import Corpus, HybridTask

STATES, FEATURES = 4, 10


def write_set(folder, lengths, seed=0):
    """Write features that are a noisy function of their labels, and the labels."""
    folder.mkdir(parents=True, exist_ok=True)
    means = np.random.default_rng(0).normal(size=(STATES, FEATURES))
    random = np.random.default_rng(seed + 1)
    states = {
        f"u{n:03d}": random.integers(STATES, size=size).repeat(3)[:size]
        for n, size in enumerate(lengths)
    }
    total = 0
    with ArchiveWriter(folder / "feats.ark", folder / "feats.scp") as writer:
        for name, sequence in states.items():
            matrix = (means[sequence] + random.normal(size=(len(sequence), FEATURES))).astype("f")
            writer.write(name, matrix)
            total = total + cmvn.statistics(matrix)
    with ArchiveWriter(folder / "cmvn.ark", folder / "cmvn.scp") as writer:
        writer.write("u", total)
    write_table(folder / "utt2spk", dict.fromkeys(states, "u"))
    write_table(folder / "utt2num_frames", dict(zip(states, lengths, strict=True)))
    labels.write_part(folder, 1, ((name, row.astype(np.int32)) for name, row in states.items()))
    labels.join_parts(folder, STATES)


def write_corpus(folder):
    write_set(folder / "train", [200, 3, 20, 45, 7, 60, 33, 90, 12, 70])
    write_set(folder / "dev", [50, 4, 31, 9, 120, 17, 26], seed=1)


def make_task(corpus, chunk=16, dropout=0.0, subsampling=1, buffer=200, **more):
    train, dev = (
        Corpus(FeatureSet(corpus / name, InputSettings()), labels.Labels.open(corpus / name))
        for name in ("train", "dev")
    )
    return HybridTask(
        train,
        dev,
        labels.read_counts(corpus / "train"),
        ConvolutionalSettings(
            channels=4, layers=1, width=8, kernel=3, dropout=dropout, subsampling=subsampling
        ),
        1,
        ChunkSettings(length=chunk, buffer=buffer),
        AugmentSettings(frequency_masks=1, max_mask_bins=2),
        **more,
    )


def make_trainer(task, folder, ranks=None, schedule=(), stop=None, **train):
    train = {"optimizer": "adam", "learning_rate": 0.02, "batch_size": 4, **train}
    schedule = {"name": "newbob", "max_iterations": 3, "metric": "accuracy", **dict(schedule)}
    if schedule["name"] == "newbob":
        schedule = {"batch_growth": 1, "min_iterations": 9, **schedule}
    Path(folder).mkdir(exist_ok=True)
    return Trainer(
        task, TrainSettings(**train), make_schedule(schedule), 0, folder, ranks or Ranks(), stop
    )


def train(task, folder, ranks=None, schedule=(), **settings):
    trainer = make_trainer(task, folder, ranks, schedule, **settings)
    assert train_to_the_end(trainer)
    return trainer


def with_accuracies(task, accuracies):
    """Make each cross-validation give the next of these values. The CV set is one batch."""
    remaining = iter(accuracies)
    task.validate = lambda model, batch: {"accuracy": Sum(torch.tensor(next(remaining)), 1)}
    return task


def checkpoint(folder, name):
    return torch.load(folder / "checkpoints" / f"iteration-{name}.pt", weights_only=True)


def outcome(folder):
    """The history's bytes, and those of the last accepted weights."""
    weights = checkpoint(folder, f"{History.read(folder).last_accepted.iteration:03d}")["model"]
    history = (folder / "history.jsonl").read_bytes()
    return history, {name: tensor.numpy().tobytes() for name, tensor in weights.items()}
