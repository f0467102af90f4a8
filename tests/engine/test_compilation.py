import copy
from functools import partial

import pytest
import torch

from pyspeech.engine.compilation import compile_blocks, find_blocks
from pyspeech.experiment.registry import make_config
from pyspeech.tasks.asr.model import AsrModel

SIZES = {"layers": 2, "width": 8, "heads": 2, "inner_width": 12}
CONFORMER = {
    "model": {"name": "conformer", "subsampling": 4, "kernel": 3, "dropout": 1e-9, **SIZES},
    "decoder": {"name": "transformer", **SIZES},
}
BLSTM = {"model": {"name": "blstm", "layers": 2, "width": 8}, "decoder": {"name": "recurrent"}}


def build(values):
    config = make_config({"task": "asr", "loss": {"ctc_weight": 0.5}, **values}, "test")
    return AsrModel(config, 10, 7)


@pytest.mark.parametrize(
    ("values", "encoder", "decoder"),
    [
        (CONFORMER, ["blocks.0", "blocks.1"], ["embed", "blocks.0", "blocks.1", "output"]),
        (BLSTM, ["layers.over_channels.0", "layers.over_channels.1"], ["embed"]),
    ],
)
def test_the_blocks_of_encoder_and_decoder_are_compiled_but_no_recurrent_layer(
    values, encoder, decoder
):
    model = build(values)
    for part, expected in (model.encoder, encoder), (model.decoder, decoder):
        names = {module: name for name, module in part.named_modules()}
        assert [names[block] for block in find_blocks(model) if block in names] == expected


@pytest.mark.slow
def test_new_lengths_and_batch_sizes_need_no_new_graphs(monkeypatch):
    """The dropout is too rare to drop anything, but must not break a graph."""
    graphs = []

    def count(graph, inputs):
        graphs.append(graph)
        return graph

    monkeypatch.setattr(torch, "compile", partial(torch.compile, backend=count))
    model = build(CONFORMER)
    plain = copy.deepcopy(model)
    compile_blocks(model)

    def logits(batch, frames, tokens, model=model):
        torch.manual_seed(0)
        memory, lengths = model(torch.randn(batch, frames, 10), torch.full([batch], frames))
        return model.decoder(memory, lengths, torch.ones(batch, tokens, dtype=torch.int64))

    logits(3, 77, 5).sum().backward()
    # One for each of four kinds of block, and perhaps another for the first block's input.
    assert 4 <= (at_first := len(graphs)) <= 5
    for batch, frames in enumerate(range(30, 130, 9), 2):
        logits(batch, frames, frames // 7).sum().backward()
    torch.testing.assert_close(logits(4, 50, 6), logits(4, 50, 6, plain))
    model.eval()
    with torch.no_grad():
        logits(1, 9, 1)
    assert len(graphs) == at_first
    assert list(model.state_dict()) == list(plain.state_dict())
