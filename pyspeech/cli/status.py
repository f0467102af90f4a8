"""`pyspeech status`: the progress of runs."""

import argparse
from pathlib import Path

from pyspeech.errors import UserError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("experiments", type=Path, nargs="*", help="by default, all under exp/")


def run(arguments: argparse.Namespace) -> None:
    from pyspeech.stages.status import describe, runs_in

    if arguments.experiments:
        runs = [run for folder in arguments.experiments for run in runs_in(folder) or [folder]]
    else:
        runs = [run for folder in sorted(Path("exp").glob("*/")) for run in runs_in(folder)]
    if not runs:
        raise UserError("there is no run under exp/; run this in a recipe, or name experiments")
    print("\n".join(map(describe, runs)))
