"""Time the estimation of a trigram from a large text, and the work that follows it.

Each step has a process of its own, so that the peak memory is the step's. The step `recipe` takes
CMUdict for its lexicon, and needs `pip install 'pyspeech[benchmarks]'`.
"""

import argparse
import sys
import tempfile
from importlib.resources import files
from pathlib import Path

import measure

from pyspeech.errors import run_program
from pyspeech.graphs.lexicon import Lexicon
from pyspeech.kaldi.tables import read_transcripts
from pyspeech.lm.from_text import build_model
from pyspeech.tasks.base.recognition.language_model import RESCORING_NGRAMS, RESCORING_ORDER


def recipe(text: Path, corpus: Path, folder: Path) -> None:
    lexicon = Lexicon.read(Path(str(files("cmudict")), "data/cmudict.dict")).pronunciations
    train, dev = (read_transcripts(corpus / name / "text").values() for name in ("train", "dev"))
    build_model([text], train, dev, lexicon).write(folder / "first.gz")
    larger = build_model(
        [text], train, dev, lexicon, order=RESCORING_ORDER, max_ngrams=RESCORING_NGRAMS
    )
    larger.write(folder / "second.gz")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text", type=Path, help="a sentence on each line")
    parser.add_argument("--corpus", type=Path, help="has {train,dev,test}/text, for further steps")
    parser.add_argument("--keep", type=Path, help="a folder in which to leave the models")
    parser.add_argument("--recipe", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    text, corpus = arguments.text, arguments.corpus
    if arguments.recipe:
        sys.exit(run_program(lambda: recipe(text, corpus, arguments.keep)))

    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.keep or Path(scratch)

        def step(title: str, *command: str | Path) -> None:
            log = Path(scratch, "log")
            cost = measure.of_command([sys.executable, *command], log)
            print(f"{title}: {cost.wall:.1f} s, {cost.cpu:.1f} CPU s, {cost.megabytes:,.0f} MB")
            lines = log.read_text().splitlines()
            print(*(f"  {line}\n" for line in lines), sep="", end="", flush=True)

        lm, whole = ("-m", "pyspeech", "lm"), folder / "trigram.gz"
        step("estimate", *lm, "estimate", text, "--order", "3", "-o", whole)
        if corpus:
            limit = ("--max-ngrams", "1000000", "--text", text)
            step("prune", *lm, "prune", whole, *limit, "-o", folder / "pruned.gz")
            step("recipe", __file__, text, "--corpus", corpus, "--keep", folder, "--recipe")
            for name in ("trigram.gz", "pruned.gz", "first.gz", "second.gz"):
                test = corpus / "test/text"
                step(
                    f"perplexity of {name}", *lm, "perplexity", folder / name, test, "--kaldi-text"
                )


if __name__ == "__main__":
    main()
