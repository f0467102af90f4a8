"""The names and shapes of every built-in network's weights."""

from pyspeech.experiment.registry import make_config
from pyspeech.nn.decoders.settings import DECODERS
from pyspeech.nn.encoders.settings import ENCODERS
from pyspeech.nn.speaker.settings import LOSSES, SPEAKER_ENCODERS
from pyspeech.nn.synthesis.settings import SYNTHESISERS
from pyspeech.tasks.asr.model import AsrModel
from pyspeech.tasks.hybrid.model import AcousticModel
from pyspeech.tasks.speaker.model import SpeakerModel

FEATURES, OUTPUTS = 24, 7
POOLINGS = ("last", "ends", "mean", "statistics", "attention", "multihead", "attentive_statistics")


def _configurations():
    """Each network at its default sizes, and each setting that adds or removes weights."""
    for name in ENCODERS:
        for subsampling in (1, 4):
            yield {"task": "asr", "model": {"name": name, "subsampling": subsampling}}
    for name in ("blstm", "bgru", "deepspeech2"):
        yield {"task": "asr", "model": {"name": name, "projection": 10}}
    yield {
        "task": "asr",
        "model": {"name": "convolutional", "subsampling": 4, "second_channels": 5},
    }
    yield {"task": "asr", "model": {"name": "tdnn"}, "transducer": {}, "loss": {"ctc_weight": 0.3}}
    small = {"name": "feedforward", "layers": 1, "width": 8}
    yield {"task": "hybrid", "model": {"activation": "relu", "dropout": 0.1, "subsampling": 2}}
    yield {"task": "hybrid"}

    decoders = [{"name": name} for name in DECODERS]
    decoders += [{"attention": "additive"}, {"attention": "dot"}, {"layers": 2}]
    for decoder in decoders:
        yield {"task": "asr", "model": small, "decoder": decoder, "loss": {"ctc_weight": 0}}

    encoders = [{"name": name} for name in SPEAKER_ENCODERS]
    encoders += [{"name": "rescnn", "squeeze_excitation": True}, {"name": "lstm", "projection": 10}]
    for encoder in encoders:
        yield {"task": "speaker", "model": encoder}
    speaker = {"task": "speaker", "model": small}
    for name in POOLINGS:
        yield {**speaker, "pooling": {"name": name}}
        yield {**speaker, "windows": {"pooling": {"name": name}}}
    yield {**speaker, "input_statistics": 1}
    for loss in (*({"name": name} for name in LOSSES), {"name": "softmax", "hidden_width": 9}):
        yield {**speaker, "loss": loss, "groups": {"speakers": 2, "utterances": 2}}

    for name in SYNTHESISERS:
        yield {"task": "tts", "model": {"name": name}}


def shapes(settings):
    """Parameters are in the order in which an optimiser's saved state counts them."""
    config = make_config(settings, "settings")
    model = {
        "hybrid": lambda: AcousticModel(config.model, FEATURES, OUTPUTS, 1),
        "asr": lambda: AsrModel(config, FEATURES, OUTPUTS),
        "speaker": lambda: SpeakerModel(config, FEATURES, OUTPUTS),
        "tts": lambda: config.model.build(OUTPUTS, FEATURES),
    }[config.task]()
    saved = {name: f"{name} {list(tensor.shape)}" for name, tensor in model.state_dict().items()}
    parameters = [saved.pop(name) for name, _ in model.named_parameters()]
    return {"parameters": parameters, "buffers": sorted(saved.values())}


def all_shapes():
    return [{"settings": settings, **shapes(settings)} for settings in _configurations()]
