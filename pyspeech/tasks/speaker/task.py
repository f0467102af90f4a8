"""Training on crops of known speakers, and validating on pairs of unknown ones."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from pyspeech.data.crops import Crops, ShuffledCrops, SpeakerGroups, crop
from pyspeech.data.inputs import Matrix
from pyspeech.data.plans import Examples
from pyspeech.engine.task import Dataset, Sum, Task
from pyspeech.errors import UserError
from pyspeech.nn.speaker.settings import Ge2eSettings, GroupLossSettings
from pyspeech.scoring.backend import normalised, products
from pyspeech.scoring.trials import Trials
from pyspeech.scoring.verification import ErrorCurve
from pyspeech.tasks.base.network import Normalisation, padded
from pyspeech.tasks.speaker.model import Embedded, SpeakerModel
from pyspeech.tasks.speaker.settings import SpeakerConfig
from pyspeech.tasks.speaker.speech import SpeechSet
from pyspeech.tasks.speaker.speech_index import SpeechIndex

_CV_PAIRS = 200_000


class Batch(NamedTuple):
    features: Tensor  # (batch, frames, features)
    lengths: Tensor  # (batch,)
    speakers: Tensor  # (batch,)
    examples: Examples


class Output(NamedTuple):
    speaker: int
    embedding: Matrix


class Utterances(Dataset[Batch]):
    """Whole utterances, or in training crops of them. Speakers are numbered in sorted order."""

    def __init__(self, features: SpeechSet, index: SpeechIndex | None = None) -> None:
        self.names, self.features, self._index = list(features.frames), features, index
        self.lengths = [features.length(name) for name in self.names]
        _, self.owners = np.unique([features.utt2spk[n] for n in self.names], return_inverse=True)
        if index:  # Any decoding loop is compiled now, and not again in each worker.
            index.read_crop(0, 1, 0)

    def load(self, examples: Examples) -> Batch:
        if isinstance(examples, Crops):
            crops = examples.items.tolist(), examples.lengths.tolist(), examples.seeds.tolist()
            matrices = list(map(self._index.read_crop if self._index else self._crop, *crops))
        else:
            matrices = [self.features.read(self.names[item]) for item in examples.items]
        return Batch(*padded(matrices), torch.from_numpy(self.owners[examples.items]), examples)

    def _crop(self, item: int, length: int, seed: int) -> Matrix:
        return crop(self.features.read(self.names[item]), length, seed)


class SpeakerTask(Task[Batch]):
    """Each loss is a mean over crops, but for the segment loss on all windows."""

    loads_in_workers = True

    def __init__(
        self,
        config: SpeakerConfig,
        train: SpeechSet,
        dev: SpeechSet,
        more_dev: Mapping[str, SpeechSet],
        index: SpeechIndex | None = None,
    ) -> None:
        """Without the training set's `index`, each crop reads its whole utterance."""
        self._config, utterances = config, Utterances(train, index)
        self._speakers = int(utterances.owners.max()) + 1
        self._normalisation = Normalisation(train, utterances.names)
        self.training_set = self._normalisation.masked(utterances, config.augment)
        self.cv_set = Utterances(dev)
        self.more_cv_sets = {name: Utterances(features) for name, features in more_dev.items()}
        self.plan = ShuffledCrops(config.crops)
        if config.groups:
            self.plan = SpeakerGroups(config.crops, utterances.owners, config.groups)

    def model_for(self, speakers: int) -> SpeakerModel:
        return SpeakerModel(self._config, len(self._normalisation.mean), speakers)

    def build_model(self) -> SpeakerModel:
        model = self.model_for(self._speakers)
        self._normalisation.install(model)
        return model

    def begin_iteration(self, model: nn.Module, iteration: int) -> None:
        if isinstance(model, SpeakerModel):
            model.encoder.begin_iteration(iteration)

    def loss_weights(self) -> Mapping[str, float]:
        config, weights = self._config, {"loss": 1.0}
        if isinstance(config.loss, Ge2eSettings) and config.loss.segments:
            weights["segment"] = config.loss.segment_weight
        if config.pooling.name == "multihead":
            weights["penalty"] = config.pooling.penalty
        if config.windows and config.windows.pooling.name == "multihead":
            weights["window_penalty"] = config.windows.pooling.penalty
        return weights

    def counts(self, examples: Examples) -> Mapping[str, int]:
        counts = dict.fromkeys(self.loss_weights(), len(examples))
        if self._config.windows and self._config.segments == "all":
            counts["segment"] *= self._config.windows.count(int(examples.lengths[0]))
        return counts

    def losses(self, model: nn.Module, batch: Batch) -> Mapping[str, Sum]:
        assert isinstance(model, SpeakerModel)
        embedded = model(batch.features, batch.lengths)
        # Margins are differences of cosines, which half precision would swamp.
        with torch.autocast(batch.features.device.type, enabled=False):
            totals = self._totals(model.loss, embedded, batch)
        return {name: Sum(totals[name], n) for name, n in self.counts(batch.examples).items()}

    def _totals(self, loss: nn.Module, embedded: Embedded, batch: Batch) -> dict[str, Tensor]:
        crops = batch.examples
        assert isinstance(crops, Crops)
        totals = {name: each.sum() for name, each in embedded.penalties.items() if each is not None}
        embeddings = self._grouped(embedded.embeddings, crops)
        if isinstance(self._config.loss, GroupLossSettings):
            totals["loss"] = loss(embeddings)
        else:
            totals["loss"] = loss(embeddings.flatten(0, 2), batch.speakers, crops.iteration)
        if embedded.windows is not None and self._config.segments:
            windows = embedded.windows
            segments = windows if self._config.segments == "all" else windows.mean(dim=1)
            totals["segment"] = loss(self._grouped(segments, crops))
        return totals

    def _grouped(self, embeddings: Tensor, crops: Crops) -> Tensor:
        """(batch, ..., size) to (groups, speakers, embeddings, size)."""
        shape = len(crops) // crops.group, crops.speakers, -1, embeddings.shape[-1]
        grouped = embeddings.float().reshape(shape)
        return grouped - grouped.mean(dim=(1, 2), keepdim=True) if self._centres else grouped

    @property
    def _centres(self) -> bool:
        return bool(self._config.groups and self._config.groups.center)

    def validate(self, model: nn.Module, batch: Batch) -> Mapping[str, Sum]:
        """Held-out speakers have no class and come in no groups, so they have no loss."""
        return {}

    def outputs(self, model: nn.Module, batch: Batch) -> Sequence[Output]:
        embeddings = model(batch.features, batch.lengths).embeddings.float().cpu().numpy()
        return list(map(Output, batch.speakers.tolist(), embeddings))

    def judge(self, outputs: Sequence[Output]) -> Mapping[str, float]:
        """The EER of cosines, with no back end."""
        speakers = {str(row): str(output.speaker) for row, output in enumerate(outputs)}
        trials = Trials.among(speakers, _CV_PAIRS)
        if not trials.has_both_kinds:
            raise UserError("train.max_cv_items leaves too few speakers for an EER; raise it")
        embeddings = np.array([outputs[int(row)].embedding for row in trials.names], float)
        if not np.isfinite(embeddings).all():
            return {"eer": math.nan}
        units = normalised(embeddings - embeddings.mean(axis=0) if self._centres else embeddings)
        return {"eer": ErrorCurve.of(products(units, units, trials.pairs), trials.targets).eer}
