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
    parser.add_argument(
        "--settings", action="store_true", help="list the settings that differ, however many"
    )


def run(arguments: argparse.Namespace) -> None:
    from pyspeech.experiment.layout import RESULTS_FILE, SWEEP, cross_validations, sweep_points
    from pyspeech.report.comparison import compare

    experiments: list[Path] = []
    for folder in arguments.experiments or sorted(Path("exp").glob("*/")):
        points = sweep_points(folder if folder.name == SWEEP else folder / SWEEP)
        inner = [*points, *cross_validations(folder)]
        is_shown = (folder / RESULTS_FILE).exists() or (arguments.experiments and not inner)
        experiments += [folder, *inner] if is_shown else inner
    if not experiments:
        raise UserError("nothing under exp/ is scored; run this in a recipe, or name experiments")
    print(compare(list(dict.fromkeys(experiments)), arguments.settings), end="")
