"""The settings that several families of networks share. This module does not import torch."""

from typing import Annotated, Self

from pydantic import AfterValidator, Field, PositiveInt, model_validator

from pyspeech.settings import Settings


def _is_odd(kernel: int) -> int:
    if kernel % 2 == 0:
        raise ValueError("must be odd, to have a centre")
    return kernel


Kernel = Annotated[int, Field(ge=1), AfterValidator(_is_odd)]
DropoutRate = Annotated[float, Field(ge=0, lt=1)]


class BlockSettings(Settings):
    """The sizes of a stack of Transformer or Conformer blocks."""

    layers: PositiveInt = 4
    """The number of blocks."""
    width: PositiveInt = 128
    """The model dimension."""
    heads: PositiveInt = 4
    """The number of attention heads, which must divide the width."""
    inner_width: PositiveInt = 512
    """The hidden width of each feed-forward branch."""

    @model_validator(mode="after")
    def _heads_share_the_width(self) -> Self:
        if self.width % self.heads:
            raise ValueError(f"width ({self.width}) must be a multiple of heads ({self.heads})")
        return self
