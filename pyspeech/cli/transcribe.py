"""`pyspeech transcribe`: the words in audio files or a data directory."""

import argparse
from pathlib import Path
from typing import Any

from pyspeech.cli import confident_output, live_input, transcripts
from pyspeech.cli.files import keyed
from pyspeech.errors import UserError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "model",
        type=Path,
        help="an experiment, its `final`, an export, or a published Whisper or CTC model: "
        "a folder, or a name such as openai/whisper-small",
    )
    parser.add_argument(
        "inputs",
        type=Path,
        nargs="+",
        metavar="input",
        help="audio files of any format, rate and length, or one Kaldi data directory",
    )
    transcripts.add_options(parser, ("text", "ctm", "json", "srt"))
    parser.add_argument(
        "--language", metavar="CODE", help="for Whisper, such as de; by default it is detected"
    )
    parser.add_argument(
        "--nbest", type=int, metavar="N", help="give up to N sentences each, as text or JSON"
    )
    parser.add_argument(
        "--confidence", action="store_true", help="add each word's confidence to CTM"
    )
    parser.add_argument(
        "--phrase", action="append", default=[], metavar="TEXT", help="favour this; may be repeated"
    )
    parser.add_argument("--phrases", type=Path, metavar="FILE", help="favour each of its lines")
    parser.add_argument(
        "--phrase-bonus",
        type=float,
        metavar="X",
        help="the reward for each word of a phrase, in natural logarithms (default: 3)",
    )
    confident_output.add_options(parser)
    live_input.add_options(parser)


def _search_options(arguments: argparse.Namespace) -> dict[str, Any]:
    from pyspeech.storage import textfile

    if arguments.nbest is not None and arguments.format not in ("text", "json"):
        raise UserError(f"--nbest needs --format text or json, not {arguments.format}")
    if arguments.nbest is not None and arguments.nbest < 1:
        raise UserError(f"--nbest must be at least 1, not {arguments.nbest}")
    if arguments.confidence and arguments.format not in ("ctm", "json"):
        raise UserError(f"--confidence needs --format ctm or json, not {arguments.format}")
    listed = textfile.read_lines(arguments.phrases) if arguments.phrases else ()
    options = {"phrases": [*arguments.phrase, *(line for _, line in listed)]}
    if arguments.phrase_bonus is not None:
        if not (arguments.phrase or arguments.phrases):
            raise UserError("--phrase-bonus has no effect without --phrase or --phrases")
        options["phrase_bonus"] = arguments.phrase_bonus
    return {**options, "nbest": arguments.nbest or 0, "language": arguments.language}


def run(arguments: argparse.Namespace) -> None:
    live_input.check_options(arguments)
    if arguments.stream:
        live_input.run(arguments, _search_options(arguments))
        return
    files, folders = keyed(arguments.inputs), [path for path in arguments.inputs if path.is_dir()]
    if folders and len(files) > 1:
        raise UserError(f"{folders[0]} is a directory; give one data directory, or audio files")
    transcripts.check_destination(arguments, files, arguments.phrases)
    options = _search_options(arguments)
    if arguments.data_dir:
        confident_output.run(arguments, files, options)
        return
    from pyspeech.inference.transcriber import Transcriber

    transcriber = Transcriber(
        arguments.model, channel=arguments.channel, device=arguments.device, **options
    )
    if arguments.confidence:
        transcriber.require_confidences()
    align = arguments.format != "text"
    if folders:
        found = transcriber.directory(folders[0], align=align)
    else:
        found = transcriber.files(files, align=align)
    if arguments.format == "ctm" and not arguments.confidence:
        found = (each.without_confidences() for each in found)
    transcripts.write(arguments, found)
