"""`pyspeech export`: a trained model as ONNX, to run without torch."""

import argparse
from pathlib import Path

from pyspeech.cli.files import add_model


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model(parser)
    parser.add_argument("output", type=Path, help="a new folder")
    parser.add_argument(
        "--int8", action="store_true", help="quantise the weights to 8 bits, for a smaller file"
    )
    parser.add_argument(
        "--format",
        choices=("pyspeech", "sherpa-onnx"),
        default="pyspeech",
        help="the program that is to run the model (default: %(default)s)",
    )


def run(arguments: argparse.Namespace) -> None:
    from pyspeech.exporting.eligibility import open_exportable

    open_exportable(arguments.model)  # Most refusals need not wait for torch to load.
    from pyspeech.exporting import folder, sherpa

    export = sherpa.export if arguments.format == "sherpa-onnx" else folder.export
    error = export(arguments.model, arguments.output, int8=arguments.int8)
    size = sum(path.stat().st_size for path in arguments.output.rglob("*") if path.is_file())
    print(
        f"Wrote {arguments.output} ({size / 1e6:.1f} MB). On inputs of other lengths, its "
        f"network differs from torch's by {100 * error:.2g}% at most"
    )
