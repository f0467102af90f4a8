"""The encoders of Whisper and of the wav2vec2 family, from audio to a state every 20 ms.

A clip's states are those that Transformers gives for it alone, whatever else is in its batch.
"""

from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence
from transformers import WhisperFeatureExtractor

from pyspeech.pretrained import whisper_encoder
from pyspeech.pretrained.architecture import RATE, STRIDE

_FULL_SCALE = 32768
_FRAME_SAMPLES = 400
# Whisper has positions for 30 s, and the cost of attention is quadratic. So a longer clip is
# encoded in windows. These sizes count states.
_LONGEST, _CONTEXT = 30 * RATE // STRIDE, 3 * RATE // STRIDE


class SpeechEncoder(nn.Module):
    def __init__(self, model: Any, normalises: bool) -> None:
        """`model` is Transformers' own module."""
        super().__init__()
        self.model, self._normalises = model, normalises
        self.width: int = model.config.hidden_size

    def forward(self, clips: Sequence[Tensor], counts: Sequence[int]) -> list[Tensor]:
        """From (samples,) at 16 kHz and on the 16-bit scale to (count, width), for each clip.

        The families differ by a state at a clip's end, so the caller says how many it wants.
        Any that are missing repeat the last.
        """
        short = {n: clip for n, clip in enumerate(clips) if len(clip) <= _LONGEST * STRIDE}
        whole = dict(zip(short, self._whole(list(short.values())) if short else (), strict=True))
        states = (whole[n] if n in whole else self._in_windows(c) for n, c in enumerate(clips))
        return [_fit(each, count) for each, count in zip(states, counts, strict=True)]

    @torch.no_grad()
    def states(self, samples: np.ndarray, count: int) -> np.ndarray:
        """The same for one clip, on whichever device the encoder is."""
        clip = torch.tensor(samples, dtype=torch.float32).to(self.model.device)
        return self.forward([clip], [count])[0].cpu().numpy()

    def above(self, layers: int) -> list[nn.Module]:
        """The modules that come after the lowest so many layers."""
        raise NotImplementedError

    def _encode(self, clips: Sequence[Tensor]) -> list[Tensor]:
        """The states of clips that are prepared as the model expects."""
        raise NotImplementedError

    def _whole(self, clips: Sequence[Tensor]) -> list[Tensor]:
        return self._encode([self._prepare(clip) for clip in clips])

    def _prepare(self, clip: Tensor) -> Tensor:
        clip = clip / _FULL_SCALE
        if self._normalises:
            clip = (clip - clip.mean()) / (clip.var(correction=0) + 1e-7).sqrt()
        return functional.pad(clip, (0, max(0, _FRAME_SAMPLES - len(clip))))

    def _in_windows(self, clip: Tensor) -> Tensor:
        count = -(-len(clip) // STRIDE)
        windows = -(-count // (_LONGEST - 2 * _CONTEXT))
        parts = []
        for start, end in pairwise(count * n // windows for n in range(windows + 1)):
            first = max(0, start - _CONTEXT)
            [states] = self._whole([clip[first * STRIDE : (end + _CONTEXT) * STRIDE]])
            parts.append(states[start - first : end - first])
        return torch.cat(parts)


class Whisper(SpeechEncoder):
    """Unlike in Transformers, a clip is not padded to 30 s."""

    filters: Tensor
    window: Tensor

    def __init__(self, model: Any, normalises: bool) -> None:
        super().__init__(model, normalises)
        model.embed_positions.requires_grad_(False)  # They are sinusoids, but load as trainable.
        extractor: Any = WhisperFeatureExtractor(feature_size=model.config.num_mel_bins)
        self._hop: int = extractor.hop_length
        filters = torch.from_numpy(extractor.mel_filters).float()
        self.register_buffer("filters", filters, persistent=False)
        self.register_buffer("window", torch.hann_window(extractor.n_fft), persistent=False)

    def above(self, layers: int) -> list[nn.Module]:
        return [*self.model.layers[layers:], self.model.layer_norm]

    def _encode(self, clips: Sequence[Tensor]) -> list[Tensor]:
        with torch.autocast(self.window.device.type, enabled=False):
            mels = [self._log_mel(clip) for clip in clips]
        lengths = torch.tensor([len(mel) for mel in mels])
        padded = pad_sequence(mels, batch_first=True)
        return _unpad(*whisper_encoder.encode(self.model, padded, lengths))

    def _log_mel(self, clip: Tensor) -> Tensor:
        """(samples,) to (frames, bins), floored 80 dB below the clip's peak."""
        size = len(self.window)
        spectrum = torch.stft(clip, size, self._hop, window=self.window, return_complex=True)
        level = (spectrum[:, :-1].abs().square().T @ self.filters).clamp(min=1e-10).log10()
        return (level.maximum(level.max() - 8) + 4) / 4


class Wav2Vec2(SpeechEncoder):
    """Also HuBERT and WavLM. The convolutions over the samples stay frozen, as in their papers."""

    def __init__(self, model: Any, normalises: bool) -> None:
        super().__init__(model, normalises)
        model.feature_extractor.requires_grad_(False)

    def above(self, layers: int) -> list[nn.Module]:
        encoder = self.model.encoder
        ends_with_norm = self.model.config.do_stable_layer_norm
        return [*encoder.layers[layers:], *[encoder.layer_norm] * ends_with_norm]

    def _encode(self, clips: Sequence[Tensor]) -> list[Tensor]:
        frames = self._convolve(clips)
        lengths = torch.tensor([len(each) for each in frames])
        projected = self.model.feature_projection(pad_sequence(frames, batch_first=True))
        hidden = projected[0] if isinstance(projected, tuple) else projected
        mask = whisper_encoder.within(lengths, hidden)
        return _unpad(self.model.encoder(hidden, attention_mask=mask).last_hidden_state, lengths)

    def _convolve(self, clips: Sequence[Tensor]) -> list[Tensor]:
        """Group normalisation would take in padding, so only clips of one length go together."""
        by_length = defaultdict(list)
        for number, clip in enumerate(clips):
            by_length[len(clip)].append(number)
        frames: dict[int, Tensor] = {}
        for numbers in by_length.values():
            hidden = torch.stack([clips[number] for number in numbers])[:, None]
            for layer in self.model.feature_extractor.conv_layers:
                hidden = layer(hidden)
            frames.update(zip(numbers, hidden.transpose(1, 2), strict=True))
        return [frames[number] for number in range(len(clips))]


def _unpad(states: Tensor, lengths: Tensor) -> list[Tensor]:
    return [row[:length] for row, length in zip(states, lengths.tolist(), strict=True)]


def _fit(states: Tensor, count: int) -> Tensor:
    return torch.cat([states[:count], states[-1:].expand(max(0, count - len(states)), -1)])
