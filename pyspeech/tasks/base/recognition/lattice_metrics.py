"""The metrics of decoding with lattices: the first pass, the oracle, and the confidences."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from pyspeech.experiment.system import Result
from pyspeech.kaldi.tables import read_transcripts
from pyspeech.scoring.edits import pair_up
from pyspeech.tasks.base.recognition.scoring import Scorer

FIRST_PASS, ORACLE, CONFIDENCES = "first_pass", "oracle", "confidences"
TABLES = ("hyp", FIRST_PASS, ORACLE, CONFIDENCES, "nbest", "nbest_scores")
"""A set's folder may have `NAME.txt` for each, which is joined from the jobs' `NAME.JOB.txt`."""

Transcripts = Mapping[str, Sequence[str]]


def judge_words(
    scorer: Scorer, reference: Sequence[str], hypothesis: Sequence[str]
) -> tuple[list[int], list[bool]]:
    """For each word that is scored, its place in the hypothesis, and whether it is right."""
    places = [place for place, word in enumerate(hypothesis) for _ in scorer.mapped([word])]
    pairs = pair_up(scorer.mapped(reference), scorer.mapped(hypothesis))
    return places, [said == found for said, found in pairs if found]


def area_under_roc(right: np.ndarray, wrong: np.ndarray) -> float:
    """The chance that a right word has more confidence than a wrong one. A tie counts half."""
    ordered = np.sort(wrong)
    below = np.searchsorted(ordered, right, "left") + np.searchsorted(ordered, right, "right")
    return float(below.mean() / (2 * len(wrong)))


def with_lattice_metrics(
    result: Result, scorer: Scorer, references: Transcripts, hypotheses: Transcripts, folder: Path
) -> Result:
    """Add the metrics of those tables that stage 4 left in a set's folder."""
    metrics, lines, main = dict(result.metrics), [result.text], next(iter(result.metrics))
    for name, meaning in ((FIRST_PASS, "before rescoring"), (ORACLE, "of the lattices' oracle")):
        if (path := folder / f"{name}.txt").exists():
            metrics[f"{name}_{main}"] = rate = scorer.error_rate(references, read_transcripts(path))
            lines.append(f"%{main.upper()} {rate:.2f} {meaning}")
    if (path := folder / f"{CONFIDENCES}.txt").exists():
        table, sides = read_transcripts(path), {True: list[float](), False: list[float]()}
        for key, reference in references.items():
            words, values = hypotheses.get(key, ()), table.get(key, ())
            if len(words) == len(values):  # A person may have edited the hypotheses.
                for place, right in zip(*judge_words(scorer, reference, words), strict=True):
                    sides[right].append(float(values[place]))
        if all(sides.values()):
            metrics["confidence_auc"] = area = area_under_roc(*map(np.array, sides.values()))
            lines.append(f"AUC {area:.3f} of the confidences, for wrong words")
    return replace(result, metrics=metrics, text="\n".join(lines))
