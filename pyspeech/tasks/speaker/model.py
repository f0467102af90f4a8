"""The speaker network: an encoder, a pooling, and a dense layer that gives the embedding."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from pyspeech.data.inputs import Matrix
from pyspeech.inference.runner import Key
from pyspeech.nn.layers import length_mask
from pyspeech.nn.speaker.pooling import statistics_over_time
from pyspeech.storage.records import Format
from pyspeech.tasks.base.network import Network
from pyspeech.tasks.base.weights import Weights
from pyspeech.tasks.speaker.settings import SpeakerConfig, WindowSettings
from pyspeech.tasks.speaker.vectors import embed_each

FORMAT = Format("speaker model", 1)


class Embedded(NamedTuple):
    embeddings: Tensor  # (batch, size)
    penalties: dict[str, Tensor | None]  # (batch,) for each pooling
    windows: Tensor | None = None  # (batch, windows, size), of unit length


class SpeakerModel(Network):
    def __init__(self, config: SpeakerConfig, features: int, speakers: int) -> None:
        super().__init__(config.model, features)
        self.speakers, self.windows, size = speakers, config.windows, config.embedding_size
        self.pooling = config.pooling.build(self.encoder.width)
        self.input_statistics = config.input_statistics
        joined = 2 * features if self.input_statistics else 0
        self.embedding = nn.Linear(self.pooling.width + joined, size)
        if self.windows:
            self.window_pooling = self.windows.pooling.build(size)
            width = self.window_pooling.width
            self.window_embedding = nn.Identity() if width == size else nn.Linear(width, size)
        self.loss = config.loss.build(size, speakers)

    def forward(self, features: Tensor, lengths: Tensor) -> Embedded:
        """Embed (batch, frames, features), given the lengths."""
        if self.windows:
            return self._by_windows(features, lengths, self.windows)
        embeddings, penalty = self._whole(features, lengths)
        return Embedded(embeddings, {"penalty": penalty})

    def _whole(self, features: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor | None]:
        hidden = self.encode(features, lengths)
        vectors, penalty = self.pooling(hidden, self.encoder.output_lengths(lengths))
        if self.input_statistics:
            own = statistics_over_time((features - self.mean) / self.deviation, lengths)
            vectors = torch.cat([vectors, self.input_statistics * own], dim=-1)
        return self.embedding(vectors), penalty

    def _by_windows(self, features: Tensor, lengths: Tensor, settings: WindowSettings) -> Embedded:
        (batch, frames, _), device = features.shape, features.device
        # With `min`, an exported network would keep the choice that its example led to.
        length = (settings.length + frames - abs(settings.length - frames)) // 2
        count = 1 + -(-(frames - length) // settings.shift)
        last_starts = (lengths - length).clamp(min=0)
        counts = 1 + -(-last_starts // settings.shift)
        starts = (settings.shift * torch.arange(count, device=device)).minimum(last_starts[:, None])
        rows = torch.arange(batch, device=device)[:, None, None]
        cut = features[rows, starts[..., None] + torch.arange(length, device=device)].flatten(0, 1)
        embeddings, penalty = self._whole(cut, lengths.clamp(max=length).repeat_interleave(count))
        windows = F.normalize(embeddings, dim=-1).view(batch, count, -1)
        if penalty is not None:
            penalty = (penalty.view(batch, count) * length_mask(counts, count)).sum(dim=1) / counts
        pooled = self.window_pooling(windows, counts)
        penalties = {"penalty": penalty, "window_penalty": pooled.penalty}
        return Embedded(self.window_embedding(pooled.vectors), penalties, windows)

    def infer(self, features: Tensor, lengths: Tensor) -> tuple[Mapping[str, Tensor], Tensor]:
        """The `embedding` and then any input statistics, for the back end: (batch, 1, size)."""
        parts = [self(features, lengths).embeddings]
        if self.input_statistics:
            parts.append(statistics_over_time(features, lengths))
        return {"embedding": torch.cat(parts, dim=-1)[:, None]}, torch.ones_like(lengths)

    def embed(self, inputs: Iterable[tuple[Key, Matrix]]) -> Iterator[tuple[Key, Matrix]]:
        """Each utterance's vector."""
        return embed_each(self.runner(), inputs)

    def save(self, path: Path, labels: Sequence[str] = ()) -> None:
        Weights.of(self, speakers=self.speakers, labels=list(labels)).write(path, FORMAT)

    @classmethod
    def load(cls, path: Path, config: SpeakerConfig, device: str = "cpu") -> "SpeakerModel":
        weights = Weights.read(path, FORMAT)
        return weights.fill(cls(config, weights.features, weights.facts["speakers"]), device)
