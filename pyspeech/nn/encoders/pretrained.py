"""A published speech encoder, fine-tuned from audio."""

from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from pyspeech.errors import UserError
from pyspeech.nn.encoders.base import Encoder
from pyspeech.nn.encoders.settings import PretrainedSettings
from pyspeech.pretrained import encoder_files
from pyspeech.pretrained.architecture import STRIDE


class Pretrained(Encoder):
    """Each frame of its input holds 10 ms of samples."""

    takes_audio = True

    def __init__(self, features: int, settings: PretrainedSettings) -> None:
        super().__init__(settings.subsampling)
        if features * settings.subsampling != STRIDE:
            raise UserError(
                f"a pretrained encoder takes frames of {STRIDE // settings.subsampling} samples, "
                f"not {features} features; use features.kind waveform, with frame_shift 10"
            )
        shape = settings.layer, settings.dropout
        if settings.architecture:
            self.published = encoder_files.untrained(settings.architecture, *shape)
        else:
            self.published = encoder_files.load(settings.fetch(), *shape)
        self.train()
        self.width, self.reach, self._settings = self.published.width, None, settings
        self._waiting: list[nn.Parameter] = []
        if settings.frozen_layers is not None and settings.frozen_iterations is None:
            self._freeze()  # Now, so that the optimiser keeps no state for them.

    def forward(self, features: Tensor, lengths: Tensor) -> Tensor:
        lengths = lengths.cpu()
        rows = zip(features, lengths.tolist(), strict=True)
        clips = [frames[:length].flatten() for frames, length in rows]
        states = self.published(clips, self.output_lengths(lengths).tolist())
        return pad_sequence(states, batch_first=True)

    def begin_iteration(self, iteration: int) -> None:
        for parameter in self._waiting:
            parameter.requires_grad_(True)
        is_early = iteration <= (self._settings.frozen_iterations or 0)
        self._waiting = self._freeze() if is_early else []

    def _freeze(self) -> list[nn.Parameter]:
        """Freeze all or the lower layers, and list the parameters that were not frozen before."""
        layers = self._settings.frozen_layers
        above = [] if layers is None else self.published.above(layers)
        upper = {parameter for module in above for parameter in module.parameters()}
        lower = [each for each in self.parameters() if each.requires_grad and each not in upper]
        for parameter in lower:
            parameter.requires_grad_(False)
        return lower
