"""Alignments from nothing.

Spread each transcript's states over the frames that look like speech, train a small network on
that, realign, and repeat; then tie triphone states and repeat with those.
"""

import logging
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from pyspeech.data.inputs import FeatureSet, Matrix
from pyspeech.data.plans import Sampling
from pyspeech.data.settings import AugmentSettings, ChunkSettings, InputSettings
from pyspeech.engine.distributed.ranks import Ranks
from pyspeech.engine.learner import Learner
from pyspeech.engine.settings import TrainSettings
from pyspeech.engine.training_pass import RunningTotals, TrainingPass
from pyspeech.errors import UserError
from pyspeech.features.hidden_states import LOUDNESS_TABLE
from pyspeech.features.settings import FeatureSettings
from pyspeech.graphs.alignment import Alignment
from pyspeech.graphs.lexicon import Lexicon
from pyspeech.graphs.states import States
from pyspeech.graphs.tying import tie
from pyspeech.inference.torch_session import find_device
from pyspeech.kaldi.archive import read_matrix
from pyspeech.kaldi.tables import read_table
from pyspeech.nn.encoders.settings import FeedForwardSettings
from pyspeech.progress import Progress
from pyspeech.search.hmm_alignment import HmmAligner, TranscriptHmm
from pyspeech.tasks.base.labels import Labels
from pyspeech.tasks.hybrid.model import AcousticModel
from pyspeech.tasks.hybrid.settings import TargetSettings
from pyspeech.tasks.hybrid.task import Corpus, Frames, HybridTask

log = logging.getLogger(__name__)

# A narrow view keeps each state at the frames that it sounds like.
_SPLICE = 4
_TRAINING = TrainSettings(optimizer="adamw", learning_rate=0.003, batch_size=128, weight_decay=0.05)
_CHUNK = 2
_COMPONENTS = 40
_SPEECH_THRESHOLD = 0.3


def input_settings(features: FeatureSettings) -> InputSettings:
    """A pretrained model's states hold their context already."""
    splice = 0 if features.kind == "pretrained" else _SPLICE
    return InputSettings(cmvn="speaker", variance=False, splice=splice)


def network_settings(settings: TargetSettings) -> FeedForwardSettings:
    return FeedForwardSettings(
        layers=2,
        width=settings.flat_start.width,
        activation="relu",
        subsampling=settings.subsampling,
    )


class FlatStart:
    def __init__(
        self,
        features: FeatureSet,
        transcripts: Mapping[str, Sequence[str]],
        lexicon: Lexicon,
        settings: TargetSettings,
        device: str,
    ) -> None:
        self._device = find_device(device)
        self._features, self._transcripts = features, transcripts
        self._lexicon, self._settings = lexicon, settings
        self._inputs = {name: features.read(name) for name in transcripts}
        self._components = _principal_components(list(self._inputs.values()))
        self._round = 0

    def run(self) -> tuple[States, AcousticModel]:
        """Find tied states, and a network that aligns to them."""
        settings = self._settings
        states = States.monophone(
            self._lexicon.phones, settings.states_per_phone, settings.silence_states
        )
        aligner = HmmAligner(self._lexicon, states)
        spread = {
            name: aligner.flat(self._transcripts[name], _looks_like_speech(loudness))
            for name, loudness in self._loudness()
        }
        model, alignments = self._refine(states, _fitted(spread), settings.flat_start.rounds, None)
        examples = ((alignment, self._project(name)) for name, alignment in alignments.items())
        states = tie(states, examples, settings.max_states, settings.min_state_frames)
        log.info("Tied the states of %d phones into %d", len(states.trees), states.count)
        model, _ = self._refine(states, alignments, settings.flat_start.tied_rounds, model)
        return states, model

    def _loudness(self) -> Iterator[tuple[str, Matrix]]:
        """As stage 1 measured it, for a pretrained model's states; or else the first component."""
        table = self._features.folder / LOUDNESS_TABLE
        measured = read_table(table) if table.exists() else {}
        for name in self._transcripts:
            if name in measured:
                yield name, read_matrix(name, measured[name])[:: self._settings.subsampling, 0]
            else:
                yield name, self._project(name)[:, 0]

    def _project(self, name: str) -> Matrix:
        return self._inputs[name][:: self._settings.subsampling] @ self._components

    def _refine(
        self,
        states: States,
        alignments: dict[str, Alignment],
        rounds: int,
        earlier: AcousticModel | None,
    ) -> tuple[AcousticModel, dict[str, Alignment]]:
        labels = {name: alignment.relabel(states) for name, alignment in alignments.items()}
        learner = self._learner(labels, states.count)
        model = learner.model
        assert isinstance(model, AcousticModel)
        if earlier:
            model.encoder.load_state_dict(earlier.encoder.state_dict())
        aligner = HmmAligner(self._lexicon, states)
        hmms = {name: aligner.hmm(self._transcripts[name]) for name in labels}
        for _ in range(rounds):
            self._round += 1
            self._train(learner)
            model.set_priors(_count(labels, states.count))
            alignments = _fitted(dict(self._realign(hmms, model)))
            moved = sum(int((labels[name] != new.states).sum()) for name, new in alignments.items())
            # In place, since the training set holds these arrays.
            for name, alignment in alignments.items():
                labels[name][:] = alignment.states
            total = sum(map(len, labels.values()))
            log.info(
                "Flat start, round %d: %.1f%% of frames moved", self._round, 100 * moved / total
            )
        return model, alignments

    def _learner(self, labels: Mapping[str, NDArray[np.int32]], states: int) -> Learner[Frames]:
        lengths = {name: len(sequence) for name, sequence in labels.items()}
        corpus = Corpus(self._features, Labels(lengths, labels.__getitem__))
        task = HybridTask(
            corpus,
            corpus,
            _count(labels, states),
            network_settings(self._settings),
            self._settings.subsampling,
            ChunkSettings(length=_CHUNK, buffer=sum(lengths.values())),
            AugmentSettings(),
        )
        return Learner(task, _TRAINING, 0, self._device)

    def _train(self, learner: Learner[Frames]) -> None:
        start = self._settings.flat_start
        sampling = Sampling(
            0, self._round, _TRAINING.batch_size, steps=start.steps, max_passes=start.max_passes
        )
        falling = TrainingPass(
            learner,
            Ranks(device=self._device),
            sampling,
            lambda done: _TRAINING.learning_rate * (1 - 0.9 * done),
        )
        falling.progress = Progress(f"round {self._round}", falling.steps.count)
        for _ in falling.run(RunningTotals(), lambda step: False):
            pass

    def _realign(
        self, hmms: Mapping[str, TranscriptHmm], model: AcousticModel
    ) -> Iterator[tuple[str, Alignment | None]]:
        for name, outputs in model.runner().run((name, self._inputs[name]) for name in hmms):
            yield name, hmms[name].align(outputs["log_likelihoods"])


def _fitted(alignments: Mapping[str, Alignment | None]) -> dict[str, Alignment]:
    fitted = {name: alignment for name, alignment in alignments.items() if alignment}
    if not fitted:
        raise UserError(
            "no training utterance has enough frames for its transcript; check that audio and "
            "text belong together, or lower targets.subsampling or the states of each phone "
            "(targets.states_per_phone or targets.states_per_letter)"
        )
    return fitted


def _count(labels: Mapping[str, NDArray[np.int32]], states: int) -> NDArray[np.int64]:
    return np.bincount(np.concatenate(list(labels.values())), minlength=states)


def _principal_components(utterances: Sequence[Matrix]) -> Matrix:
    """The directions of most variance, as (features, components).

    For filterbanks and cepstra alike, the first is loudness. It is turned to be low at the ends of
    utterances, which are mostly silent.
    """
    sample = np.concatenate([inputs[::5] for inputs in utterances[:: -(-len(utterances) // 500)]])
    centred = sample - sample.mean(axis=0)
    components = np.linalg.eigh(centred.T @ centred).eigenvectors[:, ::-1][:, :_COMPONENTS].copy()
    ends = np.mean([inputs[[0, -1]] for inputs in utterances], axis=(0, 1)) - sample.mean(axis=0)
    if ends @ components[:, 0] > 0:
        components[:, 0] *= -1
    return np.asarray(components, np.float32)


def _looks_like_speech(loudness: Matrix) -> NDArray[np.bool_]:
    quiet, loud = np.percentile(loudness, [5, 95])
    return np.asarray(loudness > quiet + _SPEECH_THRESHOLD * (loud - quiet))
