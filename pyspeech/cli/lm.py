"""`pyspeech lm`: estimate, prune, mix and test n-gram language models."""

import argparse
import logging
from collections.abc import Callable
from math import inf
from pathlib import Path

from pyspeech.cli import normalising
from pyspeech.cli.files import refuse_replacing, require_files
from pyspeech.errors import UserError, some
from pyspeech.graphs.lexicon_entries import read_entries
from pyspeech.lm import kneser_ney, mix
from pyspeech.lm.model import NgramModel
from pyspeech.lm.perplexity import Perplexity
from pyspeech.lm.prune import prune
from pyspeech.lm.text import Text
from pyspeech.lm.vocabulary import as_spelled_in, restricted

log = logging.getLogger(__name__)

_TEXT = "a sentence on each line, plain or gzipped"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(metavar="ACTION", required=True)

    def add(
        name: str, action: Callable[[argparse.Namespace], None], summary: str
    ) -> argparse.ArgumentParser:
        command = actions.add_parser(name, help=summary, description=summary)
        command.set_defaults(action=action)
        return command

    estimating = add("estimate", _estimate, "make a modified Kneser-Ney model of text")
    estimating.add_argument("texts", metavar="TEXT", type=Path, nargs="+", help=_TEXT)
    estimating.add_argument(
        "--order", metavar="N", type=int, default=3, help="the longest n-gram (default: 3)"
    )
    estimating.add_argument(
        "--vocabulary",
        metavar="FILE",
        type=Path,
        help="a lexicon or word list: the model has all of its words, and <UNK> for others",
    )
    estimating.add_argument(
        "--min-counts",
        metavar="COUNT",
        type=int,
        nargs="+",
        default=(),
        help="how often a 2-gram, a 3-gram and so on must occur; the last holds for the rest",
    )

    pruning = add("prune", _prune, "drop the n-grams that matter least, by relative entropy")
    pruning.add_argument("model", metavar="ARPA", type=Path)
    pruning.add_argument(
        "--threshold",
        metavar="SHARE",
        type=float,
        help="drop an n-gram if that raises perplexity by less than this share, such as 1e-7",
    )
    pruning.add_argument(
        "--max-ngrams", metavar="N", type=int, help="keep at most this many, of all orders"
    )

    pruning.add_argument(
        "--text",
        metavar="TEXT",
        type=Path,
        nargs="+",
        default=(),
        help="all that the model was estimated from, which makes for a better choice",
    )

    mixing = add("mix", _mix, "interpolate models into one")
    mixing.add_argument("models", metavar="ARPA", type=Path, nargs="+")
    weights = mixing.add_mutually_exclusive_group(required=True)
    weights.add_argument("--weights", metavar="W", type=float, nargs="+", help="one for each model")
    weights.add_argument(
        "--dev", metavar="TEXT", type=Path, help="find the weights that suit this text best"
    )

    testing = add("perplexity", _perplexity, "score a text, and count its unknown words")
    testing.add_argument("model", metavar="ARPA", type=Path)
    testing.add_argument("texts", metavar="TEXT", type=Path, nargs="+", help=_TEXT)

    for command in (estimating, pruning, mixing, testing):
        command.add_argument(
            "--kaldi-text",
            action="store_true",
            help="each line of TEXT begins with an utterance id",
        )
        normalising.add_options(command, "TEXT")
    for command in (estimating, pruning, mixing):
        command.add_argument(
            "-o",
            "--output",
            metavar="ARPA",
            type=Path,
            required=True,
            help="gzipped if its name ends in .gz",
        )


def run(arguments: argparse.Namespace) -> None:
    try:
        arguments.action(arguments)
    except MemoryError:
        raise UserError(
            "out of memory; use less text, a lower order or a smaller model, or a larger machine"
        ) from None


def _estimate(arguments: argparse.Namespace) -> None:
    kneser_ney.check_settings(arguments.order, arguments.min_counts)
    _check_files(arguments.output, *arguments.texts, arguments.vocabulary)
    listed = _read_words(arguments.vocabulary) if arguments.vocabulary else None
    text = _read_text(arguments.texts, arguments)
    if listed:
        text = restricted(text, as_spelled_in(text.words[2:], listed))
    _write(kneser_ney.estimate(text, arguments.order, arguments.min_counts), arguments.output)


def _prune(arguments: argparse.Namespace) -> None:
    threshold, max_ngrams = arguments.threshold, arguments.max_ngrams
    if threshold is None and max_ngrams is None:
        raise UserError("say how far to prune, with --threshold, --max-ngrams or both")
    if threshold is not None and not 0 <= threshold < inf:
        raise UserError(f"--threshold must be zero or more, such as 1e-7, not {threshold:g}")
    _check_files(arguments.output, arguments.model, *arguments.text)
    texts = [_read_text([path], arguments) for path in arguments.text]
    model = NgramModel.read(arguments.model)
    for text in texts:
        _check_coverage(text, [model])
    _write(prune(model, threshold=threshold, max_ngrams=max_ngrams, texts=texts), arguments.output)


def _mix(arguments: argparse.Namespace) -> None:
    weights = arguments.weights
    if weights:
        mix.check_weights(weights, len(arguments.models))
    _check_files(arguments.output, *arguments.models, arguments.dev)
    dev = _read_text([arguments.dev], arguments) if arguments.dev else None
    models = [NgramModel.read(path) for path in arguments.models]
    if dev:
        _check_coverage(dev, models)
        weights = mix.best_weights(models, dev)
        log.info("Weights: %s", " ".join(f"{weight:.4f}" for weight in weights))
    mixed = mix.mix(models, weights)
    _write(mixed, arguments.output)
    if dev:
        log.info("%s: %s", arguments.dev, Perplexity.of(mixed, dev))


def _perplexity(arguments: argparse.Namespace) -> None:
    require_files([arguments.model, *arguments.texts])
    text = _read_text(arguments.texts, arguments)
    model = NgramModel.read(arguments.model)
    _check_coverage(text, [model])
    print(Perplexity.of(model, text))


def _read_text(paths: list[Path], arguments: argparse.Namespace) -> Text:
    normaliser = normalising.chosen(arguments)
    normalise = normaliser.words if normaliser else None
    return Text.read(paths, kaldi_text=arguments.kaldi_text, normalise=normalise)


def _read_words(path: Path) -> list[str]:
    if words := [word for _, word, _, _ in read_entries(path)]:
        return words
    raise UserError(f"{path}: no words; expected a lexicon, or a word on each line")


def _check_files(output: Path, *inputs: Path | None) -> None:
    """Find before the work what would spoil it."""
    given = [path for path in inputs if path]
    require_files(given)
    if not output.parent.is_dir():
        raise UserError(f"{output}: there is no folder {output.parent}; make it first")
    if output.exists() and not output.is_file():
        raise UserError(f"{output} is not a plain file; give -o a name such as lm.arpa.gz")
    refuse_replacing([output], given)


def _check_coverage(text: Text, models: list[NgramModel]) -> None:
    counts = text.counts()
    unknown = [word for word, _ in counts.most_common() if all(word not in m.ids for m in models)]
    if 2 * sum(counts[word] for word in unknown) > counts.total():
        log.warning(
            "most words of the text are unknown, such as %s. "
            "Check that its case and punctuation are those of the language model",
            some(unknown, 3),
        )


def _write(model: NgramModel, path: Path) -> None:
    model.write(path)
    log.info("%s: %s", path, model.describe())
