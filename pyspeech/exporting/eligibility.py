"""Which models can be exported at all. This is decided from their settings, without torch."""

from pathlib import Path

from pyspeech.errors import UserError
from pyspeech.experiment.config import Config, NetworkConfig
from pyspeech.experiment.final import open_final
from pyspeech.inference.exported import is_exported
from pyspeech.inference.onnx_session import require_onnx
from pyspeech.inference.published import is_published
from pyspeech.nn.encoders.settings import PretrainedSettings
from pyspeech.search.second_pass import NEURAL_MODEL
from pyspeech.tasks.asr.settings import AsrConfig

_TASKS = ("hybrid", "asr", "events", "speaker")


def open_exportable(model: Path) -> tuple[Path, NetworkConfig]:
    """A trained model's folder and settings."""
    require_onnx("pyspeech export", "onnx")
    if model.exists() and is_published(model):
        raise refusal(model, "it is a published model; only those trained here can be exported")
    folder, config = open_final(model)
    if reason := _obstacle(folder, config):
        raise refusal(model, reason)
    assert isinstance(config, NetworkConfig)
    return folder, config


def refusal(model: Path, reason: object) -> UserError:
    return UserError(f"cannot export {model}: {reason}")


def _obstacle(folder: Path, config: Config) -> str | None:
    if is_exported(folder):
        return "it is exported already; give the experiment that it came from"
    if config.task not in _TASKS:
        return (
            f"its task is {config.task}. Only hybrid, CTC, transducer, event and speaker models "
            "give all their output in one pass of a network"
        )
    assert isinstance(config, NetworkConfig)
    if config.features.extractor == "existing":
        return "it was trained with --feats existing, so it cannot take audio"
    if config.features.kind == "pretrained":
        return "its features come from a pretrained model, which needs torch and transformers"
    if isinstance(config.model, PretrainedSettings):
        return "its encoder is pretrained, and takes each clip apart in Python, which ONNX cannot"
    if (folder / NEURAL_MODEL).exists():
        return (
            "it rescores with a neural language model, which needs torch; "
            "run stage 4 with --set decode.rescore_neural=null"
        )
    return _attention(folder, config) if isinstance(config, AsrConfig) else None


def _attention(folder: Path, config: AsrConfig) -> str | None:
    from pyspeech.tasks.asr.system import AsrSystem

    if not config.decoder:
        return None
    if not config.has_ctc:
        return "it has only an attention decoder, whose search needs torch; train one with CTC"
    if AsrSystem.chosen_search(config, folder).uses_decoder:
        return (
            "its search uses the attention decoder, which needs torch. To export its CTC layer, "
            "run stage 4 with --set 'decode={search: prefix_beam}'"
        )
    return None
