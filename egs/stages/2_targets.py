"""Stage 2. A recipe's local/2_*.py takes this script's place."""

from pyspeech.api import scripts

if __name__ == "__main__":
    scripts.targets()
