"""Stage 5. A recipe's local/5_*.py takes this script's place."""

from pyspeech.stages.score import ScoreStage

if __name__ == "__main__":
    ScoreStage.main()
