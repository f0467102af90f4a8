"""The features that sherpa-onnx computes, and the step from those to our network's input."""

import math
from collections.abc import Iterator
from pathlib import Path

import torch
from torch import Tensor, nn

from pyspeech.data.cmvn_prior import PRIOR_FRAMES, CmvnPrior
from pyspeech.experiment.config import NetworkConfig
from pyspeech.features.cmvn import VARIANCE_FLOOR
from pyspeech.nn.layers import length_mask
from pyspeech.tasks.speaker.settings import SpeakerConfig

# Its public interface lets a caller choose only the sample rate and a recogniser's number of bins.
_FEATURES: dict[str, object] = {
    "kind": "fbank",
    "pitch": False,
    "frame_length": 25,
    "frame_shift": 10,
    "snip_edges": False,
    "dither": 0,
    "remove_dc_offset": True,
    "preemphasis_coefficient": 0.97,
    "window_type": "povey",
    "round_to_power_of_two": True,
    "low_freq": 20,
    "use_power": True,
    "use_log_fbank": True,
    "use_energy": False,
}
_BELOW_NYQUIST = 400
_INPUT: dict[str, object] = {"deltas": 0, "splice": 0, "stack": 1, "skip": 1}
# A recogniser's samples lie within ±1, where ours have 16 bits. So its energies are 2^30 times
# smaller, and float32's epsilon, 2^-23, floors them where a floor of 2^7 does ours.
_RECOGNISER = {"mel_floor": 128}
_LOG_GAIN = 30 * math.log(2)
_SPEAKER = {"mel_floor": 0, "num_mel_bins": 80}


def mismatches(config: NetworkConfig) -> Iterator[str]:
    """What each setting would have to be, where sherpa-onnx cannot make this model's input."""
    features, is_speaker = config.features, isinstance(config, SpeakerConfig)
    wanted = {"features": _FEATURES | (_SPEAKER if is_speaker else _RECOGNISER), "input": _INPUT}
    for group, values in wanted.items():
        for name, value in values.items():
            if getattr(getattr(config, group), name) != value:
                yield f"{group}.{name}={str(value).lower()}"
    if features.band[1] != features.rate / 2 - _BELOW_NYQUIST:
        yield f"features.high_freq=-{_BELOW_NYQUIST}"
    if config.input.cmvn not in ("corpus", "utterance", "speaker"):
        yield "input.cmvn=corpus"
    if isinstance(config, SpeakerConfig) and config.vad:
        yield "vad=null"


class SherpaInput(nn.Module):
    """Our gain and CMVN, as the front end applies them to a single file."""

    def __init__(self, config: NetworkConfig, folder: Path) -> None:
        super().__init__()
        self._settings = config.input
        self.gain = 0.0 if isinstance(config, SpeakerConfig) else _LOG_GAIN
        self._prior = CmvnPrior.read(folder) if config.input.cmvn == "speaker" else None

    def forward(self, features: Tensor, lengths: Tensor) -> Tensor:
        """(batch, frames, bins) to the same shape. The padding may hold anything finite."""
        features = features + self.gain
        if self._settings.cmvn == "corpus":
            return features
        frames = lengths[:, None, None].float()
        weights = length_mask(lengths, features.shape[1])[..., None].float() / frames
        mean = (weights * features).sum(1, keepdim=True)
        variance = (weights * (features - mean).square()).sum(1, keepdim=True)
        if self._prior:  # As `CmvnPrior.adapted` does.
            usual_mean = torch.from_numpy(self._prior.mean).float()
            usual_mean = usual_mean + (mean - usual_mean).mean(-1, keepdim=True)
            usual_variance = torch.from_numpy(self._prior.variance).float()
            own = frames / (frames + PRIOR_FRAMES)
            mean = own * mean + (1 - own) * usual_mean
            variance = own * variance + (1 - own) * usual_variance
        if not self._settings.variance:
            return features - mean
        return (features - mean) / variance.clamp(min=VARIANCE_FLOOR).sqrt()
