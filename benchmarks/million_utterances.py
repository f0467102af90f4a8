"""Time `run.sh` up to the first training step, with a million utterances in feats.scp.

The tables are synthetic, with ids and paths of a usual length. Their entries point into small
archives, so the disk's speed plays no part.
"""

import argparse
import tempfile
from pathlib import Path

import measure
import numpy as np

from pyspeech.kaldi.archive import ArchiveWriter
from pyspeech.kaldi.tables import read_table

DISTINCT, PER_SPEAKER, HELD_OUT = 1000, 200, 50
FEATURES, STATES = 13, 2000
WORDS = "we go by it on my own to an old inn".split()  # noqa: SIM905
MODEL = "model: {name: convolutional, subsampling: 4, layers: 2, width: 64}"
# The run ends with its first step, so its time includes two validations and the export.
SYSTEMS = {
    "hybrid": f"""
targets: {{alignments: archives/train.scp, dev_alignments: archives/dev.scp, num_pdfs: {STATES}}}
chunks: {{length: 32}}
train: {{batch_size: 16, max_steps: 1}}
""",
    "asr": """
tokens: {kind: characters}
train: {batch_size: 2000, max_steps: 1}
""",
}


def write_archives(folder: Path, random: np.random.Generator) -> list[tuple[str, str, str]]:
    """Give each distinct utterance's words, and the locations of its features and alignment."""
    folder.mkdir()
    words = []
    with (
        ArchiveWriter(folder / "raw_fbank_train.1.ark", folder / "feats.scp") as features,
        ArchiveWriter(folder / "ali.ark", folder / "ali.scp") as alignments,
    ):
        for number, frames in enumerate(random.integers(60, 120, DISTINCT)):
            features.write(f"{number:04}", random.standard_normal((frames, FEATURES), np.float32))
            alignments.write(f"{number:04}", random.integers(STATES, size=frames))
            # Some 15 characters a second, as in read speech.
            words.append(" ".join(random.choice(WORDS, frames // 21)))
    locations = (read_table(folder / name).values() for name in ("feats.scp", "ali.scp"))
    return list(zip(words, *locations, strict=True))


def write_data(recipe: Path, utterances: int) -> None:
    distinct = write_archives(recipe / "archives", np.random.default_rng(0))
    for name, count in {"train": utterances, "dev": HELD_OUT, "test": HELD_OUT}.items():
        folder = recipe / "data" / name
        folder.mkdir(parents=True)
        with (
            (folder / "utt2spk").open("w") as utt2spk,
            (folder / "text").open("w") as text,
            (folder / "feats.scp").open("w") as feats,
            (recipe / f"archives/{name}.scp").open("w") as alignments,
        ):
            for number in range(count):
                speaker = f"{name}-speaker{number // PER_SPEAKER:06}"
                key = f"{speaker}-{number:08}"
                words, features, alignment = distinct[number % DISTINCT]
                utt2spk.write(f"{key} {speaker}\n")
                text.write(f"{key} {words}\n")
                feats.write(f"{key} {features}\n")
                alignments.write(f"{key} {alignment}\n")


def run_stage(recipe: Path, task: str, stage: int) -> None:
    options = (
        f"--conf conf/{task}.yaml --stage {stage} --stop-stage {stage} --feats existing --nj 1"
    )
    cost = measure.of_command([recipe / "run.sh", *options.split()], recipe / "run.log")
    work = f"stage {stage}" + f", {task}" * (stage > 1)
    print(f"{work:16}{cost.wall:8.1f}{cost.cpu:8.1f}{cost.megabytes:9,.0f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--utterances", type=int, default=1_000_000)
    utterances = parser.parse_args().utterances
    with tempfile.TemporaryDirectory() as scratch:
        recipe = Path(scratch, "recipe")
        measure.copy_recipe("custom", recipe)
        write_data(recipe, utterances)
        for task, settings in SYSTEMS.items():
            (recipe / f"conf/{task}.yaml").write_text(f"task: {task}\n{MODEL}{settings}")
        print(f"{utterances:<16,}  wall s   CPU s  peak MB")
        run_stage(recipe, "hybrid", 1)
        for task in SYSTEMS:
            run_stage(recipe, task, 2)
            run_stage(recipe, task, 3)


if __name__ == "__main__":
    main()
