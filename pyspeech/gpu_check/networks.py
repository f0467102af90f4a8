"""The networks that are checked: one of each family, at the size of a recipe for GPUs."""

from collections.abc import Sequence

import yaml

from pyspeech.configuration import override
from pyspeech.experiment.config import Config
from pyspeech.experiment.registry import make_config

BINS = 80
FEED_FORWARD = "feedforward"

# None has dropout, which would differ between devices. A batch size is that of one GPU.
_NETWORKS = {
    FEED_FORWARD: """
        input: {splice: 5}
        model: {name: feedforward, layers: 7, width: 2048}
        train: {batch_size: 4096}
    """,
    "blstm": """
        task: asr
        model: {name: blstm, subsampling: 2, layers: 5, width: 256}
        train: {batch_size: 20000}
    """,
    "conformer": """
        task: asr
        model: {name: conformer, subsampling: 4, layers: 12, width: 256, heads: 4,
                inner_width: 1024, kernel: 31}
        decoder: {name: transformer, layers: 6, width: 256, heads: 4, inner_width: 2048}
        loss: {ctc_weight: 0.3}
        train: {batch_size: 40000}
    """,
    "ecapa": """
        task: speaker
        crops: {shortest: 200, longest: 300}
        model: {name: ecapa}
        pooling: {name: attentive_statistics}
        loss: {name: arcface}
        train: {batch_size: 128}
    """,
    "tacotron2": """
        task: tts
        model: {name: tacotron2, channels: 512, prenet_width: 256, encoder_width: 256, width: 1024,
                attention_width: 128, dropout: 0, prenet_dropout: 0}
        train: {batch_size: 20000}
    """,
}
_SHARED = (
    f"features.num_mel_bins={BINS}",
    "train.optimizer=adamw",
    "train.learning_rate=1e-4",
    "train.precision=auto",
    "train.max_frames=20000",
)
_TINY = {
    FEED_FORWARD: ("model.layers=2", "model.width=16", "train.batch_size=32"),
    "blstm": ("model.layers=1", "model.width=8", "train.batch_size=100"),
    "conformer": (
        "model={name: conformer, subsampling: 4, layers: 1, width: 8, heads: 1, channels: 2}",
        "decoder={name: transformer, layers: 1, width: 8, heads: 1}",
        "train.batch_size=100",
    ),
    "ecapa": (
        "model={name: ecapa, width: 8, branches: 2, dilations: [2], last_width: 8}",
        "crops={shortest: 10, longest: 20}",
        "train.batch_size=4",
    ),
    "tacotron2": (
        *(f"model.{size}=8" for size in ("channels", "encoder_width", "width")),
        "model.frames_per_step=8",
        "train.batch_size=100",
    ),
}


def configurations(assignments: Sequence[str], *, tiny: bool) -> dict[str, Config]:
    """Each network's settings, with the user's overrides. `tiny` ones suit a CPU."""
    configs = {}
    for name, text in _NETWORKS.items():
        values = yaml.safe_load(text)
        for assignment in (*_SHARED, *(_TINY[name] if tiny else ()), *assignments):
            values = override(values, assignment)
        configs[name] = make_config(values, "--set")
    return configs
