"""`pyspeech results`: experiments side by side."""

import argparse
from pathlib import Path

from pyspeech.errors import UserError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "experiments",
        type=Path,
        nargs="*",
        help="the first is the baseline; by default, all that are scored under exp/",
    )


def run(arguments: argparse.Namespace) -> None:
    from pyspeech.experiment.layout import RESULTS_FILE
    from pyspeech.report.comparison import compare

    found = sorted(path.parent for path in Path("exp").glob(f"*/{RESULTS_FILE}"))
    if not (experiments := arguments.experiments or found):
        raise UserError("nothing under exp/ is scored; run this in a recipe, or name experiments")
    print(compare(experiments), end="")
