"""The feed-forward encoder: a DNN on spliced frames."""

from torch import Tensor, nn

from pyspeech.nn.encoders.base import Encoder
from pyspeech.nn.encoders.settings import FeedForwardSettings
from pyspeech.nn.layers import Dropout


class FeedForward(Encoder):
    """Layers applied to each frame alone. Its context comes from `input.splice`."""

    def __init__(self, features: int, settings: FeedForwardSettings) -> None:
        super().__init__(settings.subsampling)
        self.width, self.reach, self.subsampling = settings.width, 0, settings.subsampling
        self.layers = nn.Sequential()
        for layer in range(settings.layers):
            linear = nn.Linear(settings.width if layer else features, settings.width)
            if settings.activation == "sigmoid":
                # Glorot and Bengio (2010): a sigmoid's slope is 1/4.
                nn.init.xavier_uniform_(linear.weight, gain=4.0 if layer else 1.0)
                nn.init.zeros_(linear.bias)
            activation = _CentredSigmoid() if settings.activation == "sigmoid" else nn.ReLU()
            self.layers.extend([linear, nn.Sequential(activation, Dropout(settings.dropout))])

    def forward(self, features: Tensor, lengths: Tensor) -> Tensor:
        hidden: Tensor = self.layers(features[:, :: self.subsampling].contiguous())
        return hidden


class _CentredSigmoid(nn.Module):
    """A sigmoid minus 1/2. The next layer's bias can undo the shift, so the model is the same.

    Outputs centred on 1/2 would make the loss very steep in one direction (LeCun et al., 1991),
    along which the stale gradients of asynchronous SGD oscillate.
    """

    def forward(self, hidden: Tensor) -> Tensor:
        return hidden.sigmoid() - 0.5
