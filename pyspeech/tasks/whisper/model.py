"""A Whisper model of Transformers', as the engine and the search use it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from torch import Tensor, nn
from torch.nn import functional

from pyspeech.data.inputs import Matrix
from pyspeech.features.audio import FULL_SCALE
from pyspeech.pretrained import loading
from pyspeech.pretrained.architecture import RATE
from pyspeech.pretrained.sources import quiet
from pyspeech.tasks.whisper import padding
from pyspeech.tasks.whisper.markers import Markers
from pyspeech.tasks.whisper.padding import Memory
from pyspeech.tasks.whisper.settings import WINDOW_FRAMES, WINDOW_STATES, LoraSettings

_LINEAR_LAYERS = ["q_proj", "k_proj", "v_proj", "out_proj", "fc1", "fc2"]
# The most encoder states in one pass of validation or decoding.
_STATES_AT_ONCE = 8 * WINDOW_STATES


class Processor:
    """A model's own ways from audio to features, and from tokens to text."""

    def __init__(self, folder: Path, name: str) -> None:
        self.markers = Markers.read(folder, name)
        self.extractor = loading.load(transformers.WhisperFeatureExtractor, folder, name)
        self.tokenizer = loading.load(transformers.AutoTokenizer, folder, name)

    def features(self, waveforms: Matrix) -> Tensor:
        """From zero-padded (batch, frames, samples) to (batch, bins, a few more frames)."""
        frames = waveforms.shape[1] + padding.SILENT_FRAMES
        samples = min(frames + frames % 2, WINDOW_FRAMES) * waveforms.shape[2]
        audio = waveforms.reshape(len(waveforms), -1) / np.float32(FULL_SCALE)
        found = self.extractor(audio, sampling_rate=RATE, max_length=samples, return_tensors="pt")
        mel: Tensor = found.input_features
        return mel

    def words(self, tokens: Sequence[int]) -> list[str]:
        text: str = self.tokenizer.backend_tokenizer.decode(list(tokens))
        return text.split()


class WhisperModel(nn.Module):
    """Its parts are `encoder`, `decoder` and `output`, which shares the token embeddings."""

    def __init__(self, folder: Path, name: str, lora: LoraSettings | None = None) -> None:
        super().__init__()
        kind = transformers.WhisperForConditionalGeneration
        whole = loading.load_network(kind, folder, name, attn_implementation="sdpa")
        self.encoder: Any = whole.model.encoder
        self.decoder: Any = whole.model.decoder
        self.output: Any = whole.proj_out
        self.encoder.embed_positions.requires_grad_(False)  # They are sinusoids.
        self.alignment_heads = getattr(whole.generation_config, "alignment_heads", None) or ()
        # In a tuple, so that the weights are not listed a second time under it.
        self._whole = (self._with_lora(whole, lora) if lora else whole,)
        self._has_lora = bool(lora)
        self._checksums = {
            name: _checksum(weight)
            for name, weight in self.named_parameters()
            if weight.requires_grad
        }

    def _with_lora(self, whole: Any, settings: LoraSettings) -> Any:
        """Freeze the weights, add their updates, and keep only those in checkpoints."""
        import peft

        def drop_frozen(_: nn.Module, state: dict[str, Tensor], *__: object) -> None:
            for name in [name for name in state if ".lora_" not in name]:
                del state[name]

        self.register_state_dict_post_hook(drop_frozen)
        self.register_load_state_dict_post_hook(lambda _, unmatched: unmatched.missing_keys.clear())
        options: dict[str, Any] = {"lora_alpha": settings.alpha, "lora_dropout": settings.dropout}
        config = peft.LoraConfig(r=settings.rank, target_modules=_LINEAR_LAYERS, **options)
        return peft.get_peft_model(whole, config)

    @property
    def device(self) -> torch.device:
        device: torch.device = self.output.weight.device
        return device

    def is_tuned(self) -> bool:
        """Whether any weight has changed since the model was loaded."""
        now = (_checksum(self.get_parameter(name)) for name in self._checksums)
        return any(new != old for new, old in zip(now, self._checksums.values(), strict=True))

    def encode(
        self, mel: Tensor, frames: Sequence[int], states: int, offsets: Sequence[float] = ()
    ) -> Memory:
        """`mel` is from `Processor.features`, and `states` stand for each utterance's padding."""
        shifts = torch.tensor(offsets or [0.5] * len(frames), dtype=torch.float64)
        chosen = padding.choose_positions((torch.tensor(frames) + 1) // 2, states, shifts)
        return padding.encode(self.encoder, mel, *(each.to(self.device) for each in chosen))

    def decode(self, tokens: Tensor, memory: Memory, cache: Any = None) -> Tensor:
        """(batch, steps) to (batch, steps, width). With a cache, give only the new tokens.

        The decoder's own forward pass cannot be given a bias for its attention to the memory.
        """
        decoder, before = self.decoder, 0 if cache is None else cache.get_seq_length()
        positions = decoder.embed_positions.weight[before : before + tokens.shape[1]]
        hidden = decoder.embed_tokens(tokens) + positions
        hidden = functional.dropout(hidden, decoder.dropout, self.training)
        for layer in decoder.layers:
            hidden = layer(hidden, None, memory.states, memory.bias, cache)
        states: Tensor = decoder.layer_norm(hidden)
        return states

    def save(self, folder: Path, processor: Processor, language: str) -> None:
        """Move to the CPU, merge LoRA's updates, and write a folder that Transformers loads."""
        self.cpu()
        tuned, [whole] = self.is_tuned(), self._whole
        whole = whole.merge_and_unload() if self._has_lora else whole
        search, markers = whole.generation_config, processor.markers
        if markers.languages:
            search.language, search.task, search.forced_decoder_ids = language, "transcribe", None
        if tuned:
            special = [token for token in markers.suppressed if token > markers.end]
            search.suppress_tokens, search.begin_suppress_tokens = special, None
        with quiet():
            for part in (whole, processor.extractor, processor.tokenizer):
                part.save_pretrained(folder)


def parts(frames: Sequence[int], padding_states: int) -> list[slice]:
    """Split a batch, since short utterances with all their padding may need a lot of memory."""
    rows = _STATES_AT_ONCE // min(max(frames) // 2 + padding_states, WINDOW_STATES)
    return [slice(start, start + rows) for start in range(0, len(frames), rows)]


def _checksum(weight: Tensor) -> int:
    """A sum of integers is the same on every device."""
    return int(weight.detach().view(torch.int32).sum())
