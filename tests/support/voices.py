"""Made-up speakers: a speaker task on toy features, and audio in VoxCeleb's layout."""

import itertools

import numpy as np
import soundfile
import torch

import toy
from inline import train_to_the_end
from pyspeech.data.plans import Sampling, plan_iteration
from pyspeech.engine.distributed.ranks import Ranks
from pyspeech.engine.learner import Learner
from pyspeech.engine.trainer import Trainer
from pyspeech.engine.validation import cross_validate
from pyspeech.experiment.registry import make_config
from pyspeech.kaldi.tables import read_table, write_table
from pyspeech.tasks.speaker.speech import SpeechSet
from pyspeech.tasks.speaker.task import SpeakerTask

GE2E = {
    "model": {"name": "lstm", "layers": 1, "width": 8},
    "pooling": {"name": "last"},
    "windows": {"length": 8, "shift": 5, "pooling": {"name": "multihead", "width": 4, "heads": 2}},
    "loss": {"name": "ge2e", "segments": "all"},
    "groups": {"speakers": 3, "utterances": 2},
}


def write_features(folder):
    lengths = np.random.default_rng(0).integers(5, 60, 16).tolist()
    for seed, name in enumerate(("train", "dev")):
        toy.write_set(folder / name, lengths, seed)
        utterances = read_table(folder / name / "utt2spk")
        write_table(folder / name / "utt2spk", {u: int(u[1:]) % 4 for u in utterances})
    return folder


def make_task(features, **settings):
    values = {
        "task": "speaker",
        "crops": {"shortest": 12, "longest": 20},
        "model": {"width": 8, "last_width": 8},
        "embedding_size": 6,
        "schedule": {"name": "constant", "max_iterations": 1},
    }
    config = make_config(values | settings, "settings")
    train, dev = (SpeechSet(features / name, config) for name in ("train", "dev"))
    return SpeakerTask(config, train, dev, {}), config


def gradient(features, **settings):
    """The first step's losses, and its gradient by parameter."""
    task, config = make_task(features, **settings)
    learner = Learner(task, config.train, 0, torch.device("cpu"))
    step = next(plan_iteration(task.plan, 16, Sampling(0, 1, 4)).examples)
    found = learner.compute_gradient([task.training_set.load(step)], task.counts(step), Ranks(), 0)
    assert found.is_usable
    return found.losses, {name: p.grad for name, p in learner.model.named_parameters()}


def outputs_judged(ranks, features):
    """The order in which a task is shown its CV examples."""
    task, config = make_task(features, train={"max_frames": 100})
    task.outputs = lambda model, batch: batch.examples.items.tolist()
    task.judge = lambda outputs: {str(place): item for place, item in enumerate(outputs)}
    return list(cross_validate(Learner(task, config.train, 0, ranks.device), ranks).values())


def train(ranks, features, folder, settings):
    """The change in the weights over one iteration, and the history."""
    task, config = make_task(features, **settings)
    folder.mkdir(exist_ok=True)
    trainer = Trainer(task, config.train, config.schedule, 0, folder, ranks)
    assert train_to_the_end(trainer)
    records = trainer.history.records
    after = ranks.on_rank_zero(lambda: toy.checkpoint(folder, "001")["model"])
    before = Learner(task, config.train, 0, ranks.device).model.state_dict()
    return {name: (after[name] - before[name]).numpy() for name in before}, records


def write_voxceleb(folder, speakers=9, tested=3):
    """Each speaker is noise through a filter of its own. The last ones are in the trials."""
    random, names = np.random.default_rng(0), []
    for speaker in range(speakers):
        part = "test" if speaker >= speakers - tested else "dev"
        taps = random.normal(size=12)
        for video, number in itertools.product(("a-B_c", "-xyz"), (1, 2)):
            name = f"id1{speaker:04d}/{video}/{number:05d}.wav"
            path = folder / part / "wav" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            noise = random.normal(0, 0.02, random.integers(5000, 9000))
            soundfile.write(path, np.convolve(noise, taps), 16000)
            names += [name] * (part == "test")
    lines = (f"{int(a[:7] == b[:7])} {a} {b}\n" for a, b in itertools.combinations(names, 2))
    (folder / "veri_test2.txt").write_text("".join(lines))
    return folder
