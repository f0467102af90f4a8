"""Stage 4. A recipe's local/4_*.py takes this script's place."""

from pyspeech.stages.infer import InferStage

if __name__ == "__main__":
    InferStage.main()
