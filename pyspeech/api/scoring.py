"""Error rates, and verification trials."""

from pyspeech.scoring.trials import Trials, voxceleb_id
from pyspeech.scoring.verification import ErrorCurve
from pyspeech.scoring.wer import Score, character_score, score

__all__ = ["ErrorCurve", "Score", "Trials", "character_score", "score", "voxceleb_id"]
