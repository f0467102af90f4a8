"""Stage 1. A recipe's local/1_*.py takes this script's place."""

from pyspeech.stages.features import FeatureStage

if __name__ == "__main__":
    FeatureStage.main()
