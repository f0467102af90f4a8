"""Stage 3. A recipe's local/3_*.py takes this script's place."""

from pyspeech.stages.train import TrainStage

if __name__ == "__main__":
    TrainStage.main()
