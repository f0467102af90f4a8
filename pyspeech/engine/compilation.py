"""`train.compile`: `torch.compile` for each block of a network, with dynamic shapes.

A whole network is compiled again and again as lengths vary, because its subsampling makes the graph
depend on their remainders, and a recurrent layer breaks the graph. A block only sees (batch,
frames, width). Equal blocks share their compiled code, so twelve take little longer than one.
Gradients also leave the backward pass block by block, so their sums overlap with it.
"""

from collections.abc import Iterator
from typing import Any

import torch
from torch import nn

from pyspeech.engine.precision import RECURRENT_LAYERS

_MAX_GRAPHS = 64
"""For one class of block. Each size of block takes a graph, and another for a batch of one."""


def compile_blocks(model: nn.Module) -> None:
    """Compile in place, so that the weights keep their names. A model without blocks is one."""
    config = torch._dynamo.config
    config.cache_size_limit = max(config.cache_size_limit, _MAX_GRAPHS)
    for block in list(find_blocks(model)) or [model]:
        _compile(block)


def find_blocks(module: nn.Module) -> Iterator[nn.Module]:
    """Each outermost `Sequential` or member of a `ModuleList`, if it has layers and no recurrence.

    A lone layer, such as the output layer, is already a single kernel.
    """
    for child in module.children():
        stacked = isinstance(child, nn.Sequential) or isinstance(module, nn.ModuleList)
        layers = list(child.modules())[1:]
        recurrent = any(isinstance(layer, RECURRENT_LAYERS) for layer in layers)
        if stacked and layers and not recurrent and not isinstance(child, nn.ModuleList):
            yield child
        else:
            yield from find_blocks(child)


def _compile(block: nn.Module) -> None:
    """Only for training: validation and its searches would each need graphs of their own."""
    eager, compiled = block.forward, torch.compile(block.forward, dynamic=True)

    def forward(*inputs: Any, **keywords: Any) -> Any:
        return (compiled if torch.is_grad_enabled() else eager)(*inputs, **keywords)

    block.forward = forward
