"""Stage 1. A recipe's local/1_*.py takes this script's place."""

from pyspeech.api import scripts

if __name__ == "__main__":
    scripts.features()
