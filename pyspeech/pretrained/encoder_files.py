"""Building a speech encoder from a published model's files, and saving only what it uses."""

from pathlib import Path
from typing import Any

import transformers
from safetensors.torch import save_file
from torch import nn
from transformers.models.whisper.modeling_whisper import WhisperEncoder

from pyspeech.errors import UserError, first_line
from pyspeech.pretrained import sources
from pyspeech.pretrained.architecture import Architecture
from pyspeech.pretrained.loading import load_network
from pyspeech.pretrained.sources import Source
from pyspeech.pretrained.speech_encoders import SpeechEncoder, Wav2Vec2, Whisper

_DROPOUTS = ("dropout", "hidden_dropout", "attention_dropout", "activation_dropout")
# LayerDrop would leave weights without gradients, and Transformers draws its masks from numpy's
# global generator, which a resumed run cannot repeat.
_TURNED_OFF = ("layerdrop", "mask_time_prob", "mask_feature_prob", "feat_proj_dropout")


def load(source: Source, layer: int | None = None, dropout: float = 0.0) -> SpeechEncoder:
    """The encoder with its published weights, up to `layer`, in evaluation mode."""
    architecture = Architecture.of(source, layer)
    return _wrap(_read(source, architecture, layer, dropout), architecture, layer)


def untrained(architecture: Architecture, layer: int | None, dropout: float) -> SpeechEncoder:
    """The same with random weights, for trained ones to be loaded into."""
    config = _config(architecture, layer, dropout)
    return _wrap(_model_class(architecture, config)(config), architecture, layer)


def save(source: Source, layer: int | None, folder: Path) -> None:
    """Copy a model without its decoder or the layers above `layer`. `load` reads the copy."""
    model = _read(source, Architecture.of(source, layer), layer, 0.0)
    source.copy_to(folder, weights=False)
    weights = {name: tensor.contiguous() for name, tensor in model.state_dict().items()}
    save_file(weights, folder / "model.safetensors")


def _config(architecture: Architecture, layer: int | None, dropout: float) -> Any:
    values = {**architecture.config, architecture.layers_key: layer or architecture.layers}
    values |= dict.fromkeys(_DROPOUTS, dropout) | dict.fromkeys(_TURNED_OFF, 0.0)
    family = values["model_type"]
    with sources.quiet(warnings=False):
        config = transformers.CONFIG_MAPPING[family].from_dict(values)
    # Named here, because config.json could name a kernel to download. WavLM has only one form.
    config._attn_implementation = "eager" if family == "wavlm" else "sdpa"
    return config


def _model_class(architecture: Architecture, config: Any) -> Any:
    return WhisperEncoder if architecture.is_whisper else transformers.MODEL_MAPPING[type(config)]


def _read(source: Source, architecture: Architecture, layer: int | None, dropout: float) -> Any:
    try:
        config = _config(architecture, layer, dropout)
    except Exception as error:  # Its checks of a configuration share no class of error.
        raise UserError(f"cannot load {source.name} ({first_line(error)})") from error
    return load_network(
        _model_class(architecture, config),
        source.folder,
        source.name,
        config=config,
        key_mapping={r"^(?:model\.)?encoder\.": ""} if architecture.is_whisper else None,
    )


def _wrap(model: Any, architecture: Architecture, layer: int | None) -> SpeechEncoder:
    # As in Transformers' `hidden_states`, the closing normalisation belongs to the last layer.
    if layer is not None and layer < architecture.layers:
        if architecture.is_whisper:
            model.layer_norm = nn.Identity()
        elif model.config.do_stable_layer_norm:
            model.encoder.layer_norm = nn.Identity()
    family = Whisper if architecture.is_whisper else Wav2Vec2
    return family(model, architecture.normalises).eval()
