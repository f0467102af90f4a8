"""Train on AN4 and on ten times AN4, and compare the time for each frame and the peak memory.

Each copy has speakers, utterances and archive entries of its own. AN4 itself gets ten passes in
its iteration, so that saving and validation weigh the same on both sides. The networks are small,
so that the cost of the data shows.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import measure

from pyspeech.kaldi.alignments import read_pdf_alignments
from pyspeech.kaldi.archive import ArchiveWriter
from pyspeech.kaldi.datadir import DataDir, combine
from pyspeech.schedule.timings import read_timings

SYSTEMS = {
    "hybrid": """
targets: {alignments: alignments/pdf.ark}
input: {splice: 5}
model: {name: feedforward, layers: 1, width: 32}
train: {batch_size: 256}
""",
    "asr": """
tokens: {kind: characters}
model: {name: convolutional, subsampling: 4, layers: 1, width: 32}
train: {batch_size: 4000, optimizer: adam, learning_rate: 1e-3}
""",
}


def run(recipe: Path, *options: str) -> measure.Cost:
    return measure.of_command([recipe / "run.sh", "--nj=1", *options], recipe / "run.log")


def renamed(data: DataDir, prefix: str) -> DataDir:
    utt2spk = {key: prefix + speaker for key, speaker in data.utt2spk.items()}
    tables = (utt2spk, data.text or {}, data.wav or {})
    utt2spk, text, wav = ({prefix + key: value for key, value in t.items()} for t in tables)
    return DataDir(utt2spk, text, wav)


def prepare(recipe: Path, corpus: Path, alignments: Path, copies: int) -> None:
    new = [sys.executable, "-m", "pyspeech", "new", "an4", str(recipe)]
    measure.of_command(new, recipe.with_suffix(".log"))
    run(recipe, f"--corpus={corpus}", "--stop-stage=0")
    prefixes = ["", *(f"copy{number}-" for number in range(1, copies))]
    train = DataDir.read(recipe / "data/train")
    combine([renamed(train, prefix) for prefix in prefixes]).write(recipe / "data/train")
    (recipe / "alignments").mkdir()
    with ArchiveWriter(recipe / "alignments/pdf.ark") as writer:
        for key, pdfs in read_pdf_alignments(alignments):
            for prefix in prefixes:
                writer.write(prefix + key, pdfs)


def train(recipe: Path, task: str, passes: int) -> tuple[measure.Cost, int]:
    """The time of an iteration with the peak memory of stage 3, and the frames trained on."""
    (recipe / f"conf/{task}.yaml").write_text(f"task: {task}{SYSTEMS[task]}")
    settings = ("schedule.max_iterations=1", f"train.passes={passes}")
    options = (f"--conf=conf/{task}.yaml", *(f"--set={each}" for each in settings))
    run(recipe, *options, "--stage=1", "--stop-stage=2")
    megabytes = run(recipe, *options, "--stage=3", "--stop-stage=3").megabytes
    timing = read_timings(recipe / "exp" / task)[1]
    return measure.Cost(timing.seconds, timing.cpu_seconds, megabytes), timing.length


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="AN4, with etc/ and wav/")
    parser.add_argument("alignments", type=Path, help="Kaldi's alignments of its training set")
    parser.add_argument("--copies", type=int, default=10)
    arguments = parser.parse_args()
    copies = arguments.copies
    with tempfile.TemporaryDirectory() as scratch:
        small, large = Path(scratch, "small"), Path(scratch, "large")
        for recipe, count in ((small, 1), (large, copies)):
            prepare(recipe, arguments.corpus.absolute(), arguments.alignments, count)
        for task in SYSTEMS:
            (once, frames), (more, more_frames) = train(small, task, copies), train(large, task, 1)
            assert frames == more_frames
            assert once.megabytes and more.megabytes
            measure.compare(task, {"AN4": once, f"{copies} times AN4": more}, frames)
            ratio = more.megabytes / once.megabytes
            print(f"Peak MB: {once.megabytes:.0f} and {more.megabytes:.0f}, ratio {ratio:.2f}\n")


if __name__ == "__main__":
    main()
