"""`pyspeech status`: the progress of runs."""

import argparse
from pathlib import Path

from pyspeech.errors import UserError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("experiments", type=Path, nargs="*", help="by default, all under exp/")


def run(arguments: argparse.Namespace) -> None:
    from pyspeech.experiment.layout import CONFIG_FILE
    from pyspeech.stages.status import describe

    found = sorted(path.parent for path in Path("exp").glob(f"*/{CONFIG_FILE}"))
    if not (experiments := arguments.experiments or found):
        raise UserError("there is no run under exp/; run this in a recipe, or name experiments")
    print("\n".join(map(describe, experiments)))
