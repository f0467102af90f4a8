"""Scoring for any task that recognises words."""

from pathlib import Path

from pyspeech.errors import UserError
from pyspeech.kaldi.tables import read_table, read_transcripts
from pyspeech.scoring import wer
from pyspeech.scoring.details import write_details
from pyspeech.tasks.system import Result


def score_words(data: Path, output: Path) -> Result | None:
    """Score `hyp.txt` in `output` against a data directory, and write the details beside it."""
    if not (output / "hyp.txt").exists():
        raise UserError(f"{output / 'hyp.txt'} is missing; stage 4 makes it")
    if not (data / "text").exists():
        return None
    references, hypotheses = read_transcripts(data / "text"), read_transcripts(output / "hyp.txt")
    words = wer.score(references, hypotheses)
    hypotheses = {utterance: hypotheses.get(utterance, []) for utterance in references}
    write_details(output, references, hypotheses, read_table(data / "utt2spk"))
    figures = {
        "wer": words.wer,
        "wer_interval": words.interval(),
        "cer": wer.character_score(references, hypotheses).wer,
        "ser": words.ser,
        "words": words.words,
        "insertions": words.insertions,
        "deletions": words.deletions,
        "substitutions": words.substitutions,
    }
    return Result(figures, words.kaldi_lines())
