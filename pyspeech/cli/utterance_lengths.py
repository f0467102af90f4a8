"""The options of commands that cut recordings into utterances."""

import argparse
import math
from typing import TYPE_CHECKING

from pyspeech.cli.transcripts import number_within

if TYPE_CHECKING:
    from pyspeech.inference.segmentation import Lengths


def add_length_options(parser: "argparse._ActionsContainer") -> None:
    for option, default, which in (("min", 1.0, "shortest"), ("max", 15.0, "longest")):
        parser.add_argument(
            f"--{option}-seconds",
            type=number_within(0, math.inf),
            default=default,
            metavar="S",
            help=f"the {which} utterance to cut (default: %(default)s)",
        )


def chosen_lengths(arguments: argparse.Namespace) -> "Lengths":
    from pyspeech.inference.segmentation import Lengths

    return Lengths(arguments.min_seconds, arguments.max_seconds)
