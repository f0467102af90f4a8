"""What a published speech encoder looks like, read from its files without loading torch."""

import json
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from pyspeech.errors import UserError
from pyspeech.pretrained.sources import Source

RATE = 16000
STRIDE = 320
"""The samples from one state to the next: 20 ms."""
FAMILIES = ("whisper", "wav2vec2", "hubert", "wavlm")
"""The values of `model_type` that can be used. XLS-R and MMS are of the type `wav2vec2`."""


@dataclass(frozen=True)
class Architecture:
    """All that it takes to build an encoder again, apart from its weights."""

    config: dict[str, Any]
    """The model's config.json."""
    normalises: bool
    """Whether its preprocessor gives each waveform zero mean and unit variance."""
    revision: str

    @classmethod
    def of(cls, source: Source, layer: int | None = None) -> Self:
        """Refuse a model that cannot be used, or that has no such layer."""
        config = _read_json(source.folder / "config.json")
        if (family := config.get("model_type")) not in FAMILIES:
            raise UserError(
                f"{source.name} is a model of the type {family}; give one of {', '.join(FAMILIES)}"
            )
        preprocessor = _read_preprocessor(source)
        unusual = {
            "a sample rate other than 16 kHz": preprocessor.get("sampling_rate", RATE) != RATE,
            "a frame shift other than 20 ms": config.get("add_adapter")
            or math.prod(config.get("conv_stride", [STRIDE])) != STRIDE,
            "batch normalisation": config.get("conv_pos_batch_norm"),
        }
        if found := [name for name, present in unusual.items() if present]:
            raise UserError(f"{source.name} has {found[0]}, which is not supported")
        normalises = preprocessor.get("do_normalize", family != "whisper")
        architecture = cls(config, normalises, source.revision)
        if layer is not None and layer > architecture.layers:
            raise UserError(f"{source.name} has {architecture.layers} layers, so no layer {layer}")
        return architecture

    @property
    def is_whisper(self) -> bool:
        return bool(self.config["model_type"] == "whisper")

    @property
    def layers_key(self) -> str:
        return "encoder_layers" if self.is_whisper else "num_hidden_layers"

    @property
    def layers(self) -> int:
        """The number of Transformer layers. Where config.json is silent, Transformers' default."""
        return int(self.config.get(self.layers_key, 4 if self.is_whisper else 12))


def _read_preprocessor(source: Source) -> dict[str, Any]:
    """Transformers saves it in a file of its own, or within that of a processor."""
    nested, own = (source.folder / f"{name}_config.json" for name in ("processor", "preprocessor"))
    if nested.exists() and (found := _read_json(nested).get("feature_extractor")):
        return dict(found)
    if not own.exists():
        raise UserError(
            f"{source.name} has no {own.name}, which says how its audio is prepared; "
            "save the model's feature extractor beside it"
        )
    return _read_json(own)


def _read_json(path: Path) -> dict[str, Any]:
    try:
        values = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise UserError(f"cannot read {path}: {error}") from None
    if not isinstance(values, dict):
        raise UserError(f"cannot read {path}: it holds no JSON object")
    return values
