"""The options of commands that normalise text on request."""

import argparse

from pyspeech.errors import UserError
from pyspeech.tokens.normalisation import Normaliser

LANGUAGE_HELP = "write numbers as words of this language, such as en, de or pt-BR"


def add_options(parser: argparse.ArgumentParser, what: str) -> None:
    parser.add_argument(
        "--normalise",
        "--normalize",
        action="store_true",
        help=f"put {what} in lower case without punctuation, as `data import` does",
    )
    parser.add_argument("--language", metavar="CODE", help=f"with --normalise, {LANGUAGE_HELP}")


def chosen(arguments: argparse.Namespace) -> Normaliser | None:
    if arguments.language and not arguments.normalise:
        raise UserError("--language is the language of --normalise; add --normalise")
    return Normaliser(arguments.language) if arguments.normalise else None
