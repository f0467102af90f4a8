"""Reduced precision on a processor for which oneDNN has no such kernels."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from torch import nn

from pyspeech.engine.precision import autocast_type, onednn_refuses

TRAIN = """
import sys
from pathlib import Path
import torch
import voices
from pyspeech.engine.distributed.ranks import Ranks

folder = Path(sys.argv[1])
features = voices.write_features(folder)
for precision in ("bf16", "fp16"):
    for name in ("lstm", "blstm", "deepspeech2"):
        train = {"precision": precision, "batch_size": 4, "steps": 12}
        settings = {"model": {"name": name, "layers": 1, "width": 8}, "train": train}
        change, _ = voices.train(Ranks(), features, folder / (name + precision), settings)
        assert any(each.any() for key, each in change.items() if "encoder" in key), name
        assert torch.backends.mkldnn.enabled
"""


def test_recurrent_and_other_networks_train_with_only_avx2(tmp_path):
    paths = [str(Path(__file__).parents[1] / "support"), *sys.path]
    limited = os.environ | {"ONEDNN_MAX_CPU_ISA": "AVX2", "PYTHONPATH": os.pathsep.join(paths)}
    command = [sys.executable, "-c", TRAIN, tmp_path]
    done = subprocess.run(command, env=limited, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(("layer", "refused"), [(nn.LSTM(2, 2), True), (nn.Embedding(2, 2), False)])
def test_onednn_is_given_up_only_for_a_layer_that_the_model_has(monkeypatch, layer, refused):
    def refuse(*_):
        raise RuntimeError("could not create a primitive descriptor")

    monkeypatch.setattr(nn.LSTM, "forward", refuse)
    before = torch.get_rng_state()
    assert onednn_refuses(layer, torch.bfloat16) == refused
    assert torch.get_rng_state().equal(before)


@pytest.mark.parametrize(("capability", "chosen"), [((7, 5), None), ((8, 0), torch.bfloat16)])
def test_auto_is_bfloat16_only_on_a_gpu_that_multiplies_in_it(monkeypatch, capability, chosen):
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: capability)
    assert autocast_type("auto", torch.device("cuda")) == chosen
    assert autocast_type("fp32", torch.device("cuda")) is None
