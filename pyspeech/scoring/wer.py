"""Word and character error rates, counted as Kaldi's compute-wer counts them."""

import logging
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import kaldialign
import numpy as np

from pyspeech import textfile
from pyspeech.errors import UserError, some
from pyspeech.scoring import chance

log = logging.getLogger(__name__)

Transcripts = Mapping[str, Sequence[str]]

NOT_WORDS = frozenset({"<s>", "</s>", "<sos>", "<eos>", "<sos/eos>", "<blank>", "<blk>", "<eps>"})


class Edits(NamedTuple):
    """The length of one reference, and the edits that turn it into its hypothesis."""

    words: int
    insertions: int
    deletions: int
    substitutions: int

    @property
    def errors(self) -> int:
        return self.insertions + self.deletions + self.substitutions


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
        """What each utterance adds above and below the line of the error rate."""
        return [(100 * edits.errors, edits.words) for edits in self.utterances]

    def interval(self) -> tuple[float, float]:
        """Give the error rate's 95% interval, by a seeded percentile bootstrap over utterances."""
        return chance.interval(self.parts)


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


def count_edits(reference: Sequence[str], hypothesis: Sequence[str]) -> Edits:
    if reference == hypothesis:
        return Edits(len(reference), 0, 0, 0)
    counts = kaldialign.edit_distance(reference, hypothesis)
    return Edits(len(reference), counts["ins"], counts["del"], counts["sub"])


def _score(references: Transcripts, hypotheses: Transcripts, characters: bool) -> Score:
    def units(tokens: Sequence[str]) -> Sequence[str]:
        return "".join(scored_words(tokens)) if characters else scored_words(tokens)

    edits = tuple(
        count_edits(units(reference), units(hypotheses.get(utterance, ())))
        for utterance, reference in references.items()
    )
    result = Score(edits, missing=len(references.keys() - hypotheses.keys()))
    if not result.words:
        raise UserError("the references hold no words; expected lines of `utterance word word ...`")
    return result


def _percent(count: int, total: int) -> float:
    if not total:
        return math.inf if count else 0.0
    return 100 * count / total


def _as_kaldi_prints(percent: float) -> str:
    # Kaldi holds rates in single precision, which decides how a tie such as 0.075 rounds.
    return f"{float(np.float32(percent)):.2f}"
