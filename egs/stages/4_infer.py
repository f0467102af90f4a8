"""Stage 4. A recipe's local/4_*.py takes this script's place."""

from pyspeech.api import scripts

if __name__ == "__main__":
    scripts.infer()
