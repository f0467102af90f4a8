"""Stage 3. A recipe's local/3_*.py takes this script's place."""

from pyspeech.api import scripts

if __name__ == "__main__":
    scripts.train()
