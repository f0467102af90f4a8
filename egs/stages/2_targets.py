"""Stage 2. A recipe's local/2_*.py takes this script's place."""

from pyspeech.stages.targets import TargetStage

if __name__ == "__main__":
    TargetStage.main()
