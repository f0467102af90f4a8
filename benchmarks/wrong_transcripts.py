"""Corrupt a twentieth of a data directory's transcripts, and see where `data check` ranks them.

Each has one word replaced, inserted or deleted. New words are from the directory's vocabulary.
"""

import argparse
import random
import sys
import tempfile
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from measure import of_command

from pyspeech.errors import UserError, run_program
from pyspeech.kaldi.datadir import DataDir

KINDS = ("replaced", "inserted", "deleted")


def corrupt(text: str, kind: str, vocabulary: Sequence[str], draw: random.Random) -> str:
    words = text.split()
    place = draw.randrange(len(words) + (kind == "inserted"))
    old = [] if kind == "inserted" else words[place : place + 1]
    new = [] if kind == "deleted" else [draw.choice([w for w in vocabulary if w not in old])]
    return " ".join([*words[:place], *new, *words[place + len(old) :]])


def ranking(model: Path, data: DataDir) -> list[str]:
    """The utterances, the most doubtful first."""
    with tempfile.TemporaryDirectory() as name:
        folder, log = Path(name, "data"), Path(name, "log")
        data.write(folder)
        of_command([sys.executable, "-m", "pyspeech", "data", "check", model, folder], log)
        keys = (line.split(" ")[0] for line in log.read_text(encoding="utf-8").splitlines())
        return [key for key in keys if key in data.utt2spk]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="such as egs/an4/exp/hybrid")
    parser.add_argument("data", type=Path, help="such as egs/an4/data/test")
    parser.add_argument("--rounds", type=int, default=10, help="each corrupts other transcripts")
    arguments = parser.parse_args()
    data = DataDir.read(arguments.data)
    if not (texts := data.text) or len(texts) < 20:
        raise UserError(f"{arguments.data} needs at least 20 transcripts")
    vocabulary = sorted({word for text in texts.values() for word in text.split()})
    corrupted: Counter[str] = Counter()
    found: Counter[str] = Counter()
    for seed in range(arguments.rounds):
        draw = random.Random(seed)
        chosen = draw.sample(sorted(filter(texts.get, texts)), len(texts) // 20)
        kinds = {key: draw.choice(KINDS) for key in chosen}
        spoiled = {key: corrupt(texts[key], kind, vocabulary, draw) for key, kind in kinds.items()}
        worst = ranking(arguments.model, replace(data, text=texts | spoiled))[: len(texts) // 10]
        corrupted.update([*kinds.values(), *["all"] * len(kinds)])
        found.update(kind for key in worst if key in kinds for kind in (kinds[key], "all"))
    print("word      corrupted  in the worst tenth")
    for kind in filter(corrupted.get, (*KINDS, "all")):
        print(f"{kind:10}{corrupted[kind]:9}{100 * found[kind] / corrupted[kind]:19.1f}%")


if __name__ == "__main__":
    raise SystemExit(run_program(main))
