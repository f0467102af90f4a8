"""`pyspeech score`: compare a system's output with references."""

import argparse
from collections.abc import Iterable
from pathlib import Path

from pyspeech.cli import normalising
from pyspeech.errors import UserError
from pyspeech.kaldi.layout import value_parser
from pyspeech.kaldi.tables import read_parsed, read_transcripts
from pyspeech.scoring import verification
from pyspeech.scoring.details import write_details
from pyspeech.scoring.trials import Trials
from pyspeech.scoring.wer import character_score, score, scored_words


def add_arguments(parser: argparse.ArgumentParser) -> None:
    metrics = parser.add_subparsers(metavar="METRIC", required=True)
    summary = "word error rate, in the lines of Kaldi's compute-wer"
    wer = metrics.add_parser("wer", help=summary, description=summary)
    wer.set_defaults(action=_wer)
    wer.add_argument("references", metavar="REF", type=Path, help="lines of `utterance words...`")
    wer.add_argument("hypotheses", metavar="HYP", type=Path, help="in the same format")
    wer.add_argument("--cer", action="store_true", help="also print the character error rate")
    wer.add_argument(
        "--details",
        metavar="DIR",
        type=Path,
        help="write per-speaker metrics, aligned errors and confusions there",
    )
    wer.add_argument(
        "--utt2spk",
        metavar="FILE",
        type=Path,
        help="the speakers for --details (default: the utt2spk beside REF)",
    )
    normalising.add_options(wer, "both files")

    summary = "equal error rate and minDCF of verification trials"
    eer = metrics.add_parser("eer", help=summary, description=summary)
    eer.set_defaults(action=_eer)
    eer.add_argument(
        "trials",
        metavar="TRIALS",
        type=Path,
        help="lines of `enrol test target|nontarget`, or of `1|0 enrol test`",
    )
    eer.add_argument("scores", metavar="SCORES", type=Path, help="lines of `enrol test score`")
    eer.add_argument(
        "--target-prior",
        metavar="P",
        type=float,
        default=verification.TARGET_PRIOR,
        help="the prior probability of a target trial, for minDCF (default: %(default)s)",
    )


def run(arguments: argparse.Namespace) -> None:
    arguments.action(arguments)


def _wer(arguments: argparse.Namespace) -> None:
    if arguments.utt2spk and not arguments.details:
        raise UserError("--utt2spk gives the speakers for --details; add --details DIR")
    normaliser = normalising.chosen(arguments)
    references = read_transcripts(arguments.references)
    hypotheses = read_transcripts(arguments.hypotheses)
    if normaliser:
        references, hypotheses = (
            {key: normaliser.words(scored_words(words)) for key, words in each.items()}
            for each in (references, hypotheses)
        )
    if not any(references.values()):
        raise UserError(f"{arguments.references}: no words; expected lines of `utterance words...`")
    # Characters come first, since they reach the limit of size before words do.
    characters = character_score(references, hypotheses) if arguments.cer else None
    result = score(references, hypotheses)
    if arguments.details:
        speakers = _speakers(arguments, references)
        write_details(arguments.details, references, hypotheses, speakers, result)
    print(result.kaldi_lines())
    print("95% interval: {:.2f} to {:.2f}".format(*result.interval()))
    if characters:
        print(characters.error_line("CER"))


def _speakers(arguments: argparse.Namespace, utterances: Iterable[str]) -> dict[str, str]:
    beside = arguments.references.with_name("utt2spk")
    if arguments.utt2spk or beside.exists():
        return read_parsed(arguments.utt2spk or beside, value_parser("utt2spk"))
    return dict.fromkeys(utterances, "all")


def _eer(arguments: argparse.Namespace) -> None:
    if not 0 < arguments.target_prior < 1:
        raise UserError(f"--target-prior must lie between 0 and 1, not {arguments.target_prior:g}")
    trials = Trials.read(arguments.trials)
    curve = verification.ErrorCurve.of(trials.read_scores(arguments.scores), trials.targets)
    print(verification.summary(curve, trials.targets, arguments.target_prior))
    print(f"Equal errors at the threshold {curve.threshold:.6g}")
