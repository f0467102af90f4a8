"""Stage 5. A recipe's local/5_*.py takes this script's place."""

from pyspeech.api import scripts

if __name__ == "__main__":
    scripts.score()
