"""Word and character error rates, counted as Kaldi's compute-wer counts them."""

import logging
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from pyspeech.errors import UserError, some
from pyspeech.scoring import significance
from pyspeech.scoring.edits import Edits, check_size, count_edits, count_errors
from pyspeech.storage import textfile

log = logging.getLogger(__name__)

Transcripts = Mapping[str, Sequence[str]]

NOT_WORDS = frozenset({"<s>", "</s>", "<sos>", "<eos>", "<sos/eos>", "<blank>", "<blk>", "<eps>"})


@dataclass(frozen=True)
class Score:
    """The edits of each utterance, of which `missing` had no hypothesis. Rates are in percent."""

    utterances: tuple[Edits, ...]
    missing: int = 0

    @property
    def words(self) -> int:
        return sum(edits.words for edits in self.utterances)

    @property
    def insertions(self) -> int:
        return sum(edits.insertions for edits in self.utterances)

    @property
    def deletions(self) -> int:
        return sum(edits.deletions for edits in self.utterances)

    @property
    def substitutions(self) -> int:
        return sum(edits.substitutions for edits in self.utterances)

    @property
    def errors(self) -> int:
        return sum(edits.errors for edits in self.utterances)

    @property
    def wrong_utterances(self) -> int:
        return sum(edits.errors > 0 for edits in self.utterances)

    @property
    def wer(self) -> float:
        return _percent(self.errors, self.words)

    @property
    def ser(self) -> float:
        return _percent(self.wrong_utterances, len(self.utterances))

    def error_line(self, label: str) -> str:
        """Give compute-wer's first line under a label, such as WER or CER."""
        return (
            f"%{label} {_as_kaldi_prints(self.wer)} [ {self.errors} / {self.words}, "
            f"{self.insertions} ins, {self.deletions} del, {self.substitutions} sub ]"
            + (" [PARTIAL]" if self.missing else "")
        )

    def kaldi_lines(self) -> str:
        """Give the three lines of `compute-wer --mode=all`, without a last newline."""
        count = len(self.utterances)
        return (
            f"{self.error_line('WER')}\n"
            f"%SER {_as_kaldi_prints(self.ser)} [ {self.wrong_utterances} / {count} ]\n"
            f"Scored {count} sentences, {self.missing} not present in hyp."
        )

    @property
    def parts(self) -> list[tuple[int, int]]:
        """Each utterance's numerator and denominator of the error rate."""
        return [(100 * edits.errors, edits.words) for edits in self.utterances]

    def interval(self) -> tuple[float, float]:
        """The 95% confidence interval, by a seeded percentile bootstrap over utterances."""
        return significance.interval(self.parts)


def score(references: Transcripts, hypotheses: Transcripts) -> Score:
    """Score words, warning of utterances that only one side has."""
    result = _score(references, hypotheses, characters=False)
    if missing := sorted(references.keys() - hypotheses.keys()):
        log.warning(
            "no hypothesis for %d of %d utterances, whose words count as deletions: %s",
            len(missing),
            len(references),
            some(missing),
        )
    if extra := sorted(hypotheses.keys() - references.keys()):
        log.warning(
            "no reference for %d of the hypotheses, not scored: %s", len(extra), some(extra)
        )
    return result


def character_score(references: Transcripts, hypotheses: Transcripts) -> Score:
    """Score characters, ignoring spaces. It accompanies `score`, and repeats no warning."""
    return _score(references, hypotheses, characters=True)


def scored_words(tokens: Sequence[str]) -> list[str]:
    """Compose accents, split on Unicode spaces, and drop start, end and blank symbols."""
    return [word for word in textfile.words(" ".join(tokens)) if word not in NOT_WORDS]


def error_rate(references: Transcripts, hypotheses: Transcripts, characters: bool = False) -> float:
    """The rate alone, in percent, which is quicker to find than a whole `Score`."""
    pairs = _units(references, hypotheses, characters)
    errors = sum(count_errors(*pair) for pair in pairs)
    return _percent(errors, sum(len(reference) for reference, _ in pairs))


def _score(references: Transcripts, hypotheses: Transcripts, characters: bool) -> Score:
    edits = tuple(count_edits(*pair) for pair in _units(references, hypotheses, characters))
    return Score(edits, missing=len(references.keys() - hypotheses.keys()))


def _units(
    references: Transcripts, hypotheses: Transcripts, characters: bool
) -> list[tuple[Sequence[str], Sequence[str]]]:
    """Both sides of each utterance, as they are compared. All are checked before any is scored."""

    def units(tokens: Sequence[str]) -> Sequence[str]:
        return "".join(scored_words(tokens)) if characters else scored_words(tokens)

    pairs = [(units(words), units(hypotheses.get(key, ()))) for key, words in references.items()]
    for utterance, pair in zip(references, pairs, strict=True):
        check_size(utterance, *pair, "characters" if characters else "words")
    if not any(reference for reference, _ in pairs):
        raise UserError("the references hold no words; expected lines of `utterance word word ...`")
    return pairs


def _percent(count: int, total: int) -> float:
    if not total:
        return math.inf if count else 0.0
    return 100 * count / total


def _as_kaldi_prints(percent: float) -> str:
    # Kaldi holds rates in single precision, which decides how a tie such as 0.075 rounds.
    return f"{float(np.float32(percent)):.2f}"
