"""Batch sampling for speaker recognition: random crops, singly or in N × M groups."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from pydantic import Field, PositiveInt, model_validator

from pyspeech.data.inputs import Matrix
from pyspeech.data.plans import Examples, Integers, Sampling, Steps
from pyspeech.errors import UserError
from pyspeech.settings import Settings


class CropSettings(Settings):
    """Each step samples one crop length from this range, in input frames."""

    shortest: PositiveInt = 200
    """The minimum crop length, in frames."""
    longest: PositiveInt = 400
    """The maximum crop length, in frames."""

    @model_validator(mode="after")
    def _rise(self) -> Self:
        if self.shortest > self.longest:
            raise ValueError(f"shortest ({self.shortest}) exceeds longest ({self.longest})")
        return self


class GroupSettings(Settings):
    """The groups of speakers within which a loss compares embeddings.

    With groups, `train.batch_size` counts groups.
    """

    speakers: int = Field(16, ge=2)
    """Speakers per group. If the training set has fewer, every group has all of them."""
    utterances: PositiveInt = 4
    """Utterances per speaker in a group."""
    center: bool = False
    """Subtract each group's mean embedding before the loss.

    The back end likewise subtracts the corpus mean. This speeds up training as batch normalisation
    does, but gives the same result on any number of processes.
    """


@dataclass(frozen=True)
class Crops(Examples):
    """The crops of one step, ordered by group and then by speaker.

    Their positions are not fixed here, because only the data set knows how much of an utterance is
    speech. `crop` derives each position from the seed.
    """

    iteration: int
    speakers: int = 1
    utterances: int = 1

    @property
    def group(self) -> int:
        return self.speakers * self.utterances


def crop(matrix: Matrix, length: int, seed: int) -> Matrix:
    """Take `length` consecutive rows of (frames, features), wrapping if there are too few."""
    first = crop_start(len(matrix), length, seed)
    return matrix.take(first + np.arange(length), axis=0, mode="wrap")


def crop_start(frames: int, length: int, seed: int) -> int:
    return seed % (frames - length + 1 if frames >= length else frames)


def _cropped(
    items: Integers,
    settings: CropSettings,
    sampling: Sampling,
    random: np.random.Generator,
    *shape: int,
) -> Crops:
    lengths = np.full(len(items), random.integers(settings.shortest, settings.longest + 1))
    seeds = random.integers(2**62, size=len(items))
    return Crops(items, np.zeros_like(items), lengths, seeds, sampling.iteration, *shape)


@dataclass(frozen=True)
class ShuffledCrops:
    """A pass has one crop of each utterance. The batch size counts crops."""

    settings: CropSettings

    def one_pass(self, items: Integers, sampling: Sampling, random: np.random.Generator) -> Steps:
        steps = np.array_split(random.permutation(items), -(-len(items) // sampling.batch_size))
        return Steps(
            len(steps), (_cropped(step, self.settings, sampling, random) for step in steps)
        )


@dataclass(frozen=True)
class SpeakerGroups:
    """Random groups of N speakers with M utterances each. The batch size counts groups.

    A pass has about as many crops as there are utterances. A speaker with fewer than M utterances
    gives some of them more than once.
    """

    settings: CropSettings
    owners: Integers
    """The speaker of each item."""
    groups: GroupSettings

    def one_pass(self, items: Integers, sampling: Sampling, random: np.random.Generator) -> Steps:
        items = items[np.argsort(self.owners[items], kind="stable")]
        by_speaker = np.split(items, np.flatnonzero(np.diff(self.owners[items])) + 1)
        if len(by_speaker) < 2:
            raise UserError(
                f"iteration {sampling.iteration} has only one speaker to train on; raise "
                "train.max_training_items or schedule.min_data_fraction"
            )
        speakers, utterances = min(self.groups.speakers, len(by_speaker)), self.groups.utterances

        def step() -> Crops:
            groups = [self._group(by_speaker, speakers, random) for _ in range(sampling.batch_size)]
            chosen = np.concatenate(groups)
            return _cropped(chosen, self.settings, sampling, random, speakers, utterances)

        count = -(-len(items) // (speakers * utterances * sampling.batch_size))
        return Steps(count, (step() for _ in range(count)))

    def _group(
        self, by_speaker: Sequence[Integers], speakers: int, random: np.random.Generator
    ) -> Integers:
        chosen = random.choice(len(by_speaker), speakers, replace=False)
        shuffled = (random.permutation(by_speaker[speaker]) for speaker in chosen)
        return np.concatenate([np.resize(items, self.groups.utterances) for items in shuffled])
