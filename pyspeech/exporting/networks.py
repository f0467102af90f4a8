"""The network of each task that can be exported, and inputs to try it on."""

from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor, nn

from pyspeech.experiment.config import NetworkConfig
from pyspeech.experiment.final import WEIGHTS_FILE
from pyspeech.exporting.tracing import LENGTHS, Example, Traceable
from pyspeech.inference.runner import Windows
from pyspeech.nn.layers import length_mask
from pyspeech.tasks.asr.model import Ensemble
from pyspeech.tasks.asr.settings import AsrConfig
from pyspeech.tasks.base.ctc.model import load_ctc_model
from pyspeech.tasks.base.network import Network
from pyspeech.tasks.events.search import windows_for
from pyspeech.tasks.hybrid.model import AcousticModel
from pyspeech.tasks.hybrid.settings import HybridConfig
from pyspeech.tasks.speaker.model import SpeakerModel
from pyspeech.tasks.speaker.settings import SpeakerConfig

# The frames in each row of each batch: too few for any layer, odd, even, padded, and many.
_SHAPES = ((203, 167), (1,), (2,), (7,), (64, 61, 30), (96,), (350, 349, 301, 5), (1501,))
FEATURE_AXES = {"features": ("batch", "frames"), "lengths": ("batch",)}


@dataclass(frozen=True)
class Trained:
    network: Network | Ensemble
    first: Network
    """The network itself, or the first of an ensemble."""
    windows: Windows | None = None


def load(config: NetworkConfig, folder: Path) -> Trained:
    path = folder / WEIGHTS_FILE
    if isinstance(config, HybridConfig):
        hybrid = AcousticModel.load(path, config.model)
        return Trained(hybrid, hybrid, hybrid.runner().windows)
    if isinstance(config, AsrConfig):
        ensemble = Ensemble.load(config, folder, "cpu", members=True)
        return Trained(ensemble, ensemble.first)
    if isinstance(config, SpeakerConfig):
        speaker = SpeakerModel.load(path, config)
        return Trained(speaker, speaker)
    events = load_ctc_model(path, config.model)
    return Trained(events, events, windows_for(events))


def examples(mean: Tensor, deviation: Tensor) -> list[Example]:
    """Padded batches of noise with the moments of real input, each with its lengths."""
    random, batches = torch.Generator().manual_seed(0), []
    for shape in _SHAPES:
        lengths = torch.tensor(shape)
        noise = torch.randn(len(shape), shape[0], len(mean), generator=random)
        real = length_mask(lengths, shape[0])[..., None]
        batches.append(((mean + deviation * noise) * real, lengths))
    return [tuple(batch) for batch in batches]


def as_session(trained: Trained) -> Traceable:
    """The network as `OnnxSession` runs it."""
    batches = examples(trained.first.mean, trained.first.deviation)
    with torch.no_grad():
        outputs, _ = trained.network.infer(*batches[1])
    # Only an attention decoder reads the memory.
    names = [name for name in outputs if not name.startswith("memory")]
    axes = {**dict.fromkeys(names, ("batch", "output_frames")), LENGTHS: ("batch",)}
    return Traceable(_Outputs(trained.network, names), FEATURE_AXES, axes, batches)


class _Outputs(nn.Module):
    def __init__(self, network: Network | Ensemble, names: list[str]) -> None:
        super().__init__()
        self.network, self._names = network, names

    def forward(self, features: Tensor, lengths: Tensor) -> tuple[Tensor, ...]:
        outputs, frames = self.network.infer(features, lengths)
        # The exporter drops an input that nothing reads, and merges one that is also an output.
        return (*(outputs[name] for name in self._names), frames + 0 * lengths)
