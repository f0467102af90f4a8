"""Time a bidirectional layer, forward and backward on one thread, against torch's packed LSTM."""

import argparse
from collections.abc import Callable

import torch
from measure import of_call
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from pyspeech.nn.encoders.recurrent import Bidirectional
from pyspeech.nn.layers import length_mask

BATCH, WIDTH, REPEATS = 8, 128, 3


def microseconds_per_frame(layer: Callable[[Tensor, Tensor], Tensor], frames: int) -> float:
    """The least CPU time for each real frame of a batch whose shortest example is 3/4 as long."""
    lengths = torch.linspace(frames, 0.75 * frames, BATCH).long()
    features = torch.randn(BATCH, frames, WIDTH, requires_grad=True)
    costs = [of_call(lambda: layer(features, lengths).sum().backward()) for _ in range(REPEATS)]
    return 1e6 * min(cost.cpu for cost in costs) / int(lengths.sum())


def ours(cell: type[nn.LSTM] | type[nn.GRU]) -> Callable[[Tensor, Tensor], Tensor]:
    layer = Bidirectional(WIDTH, WIDTH, cell)
    return lambda features, lengths: layer(features, length_mask(lengths, features.shape[1]))


def packed() -> Callable[[Tensor, Tensor], Tensor]:
    layer = nn.LSTM(WIDTH, WIDTH, bidirectional=True)

    def run(features: Tensor, lengths: Tensor) -> Tensor:
        output, _ = layer(pack_padded_sequence(features, lengths, batch_first=True))
        return pad_packed_sequence(output, batch_first=True)[0]

    return run


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, nargs="+", default=[100, 200, 400, 800])
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    layers = [ours(nn.LSTM), ours(nn.GRU), packed()]
    print("CPU microseconds a frame\nframes   blstm    bgru  packed  packed / blstm")
    for frames in arguments.frames:
        blstm, bgru, peer = (microseconds_per_frame(layer, frames) for layer in layers)
        print(f"{frames:6}{blstm:8.0f}{bgru:8.0f}{peer:8.0f}{peer / blstm:16.1f}")


if __name__ == "__main__":
    main()
