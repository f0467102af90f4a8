"""Train on AN4 and on ten times AN4, and compare the time for each frame and the peak memory.

Each copy has speakers, utterances and archive entries of its own. Both sides train on as many
frames. `dnn` is the recipe's network, for one pass's worth of AN4. The other two are tiny, so
that the cost of the data shows: they take ten passes over AN4, or one over all the copies.
"""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import measure

from pyspeech.kaldi.alignments import read_pdf_alignments
from pyspeech.kaldi.archive import ArchiveWriter
from pyspeech.kaldi.datadir import DataDir, combine
from pyspeech.schedule.timings import read_timings

SYSTEMS = {
    "dnn": """
targets: {alignments: alignments/pdf.ark}
input: {splice: 5}
train: {batch_size: 256, max_steps: 880}
""",
    "tiny_hybrid": """
targets: {alignments: alignments/pdf.ark}
input: {splice: 5}
model: {name: feedforward, layers: 1, width: 32}
train: {batch_size: 256}
""",
    "tiny_ctc": """
task: asr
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
    measure.copy_recipe("an4", recipe)
    run(recipe, f"--corpus={corpus}", "--stop-stage=0")
    prefixes = ["", *(f"copy{number}-" for number in range(1, copies))]
    train = DataDir.read(recipe / "data/train")
    combine([renamed(train, prefix) for prefix in prefixes]).write(recipe / "data/train")
    (recipe / "alignments").mkdir()
    with ArchiveWriter(recipe / "alignments/pdf.ark") as writer:
        for key, pdfs in read_pdf_alignments(alignments):
            for prefix in prefixes:
                writer.write(prefix + key, pdfs)


def train(recipe: Path, system: str, passes: int) -> measure.Cost:
    """The time of an iteration, with the peak memory of stage 3."""
    (recipe / f"conf/{system}.yaml").write_text(SYSTEMS[system])
    settings = ("schedule.max_iterations=1", f"train.passes={passes}")
    options = (f"--conf=conf/{system}.yaml", *(f"--set={each}" for each in settings))
    run(recipe, *options, "--stage=1", "--stop-stage=2")
    megabytes = run(recipe, *options, "--stage=3", "--stop-stage=3", "--retrain=true").megabytes
    timing = read_timings(recipe / "exp" / system)[1]
    return measure.Cost(timing.seconds, timing.cpu_seconds, megabytes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="AN4, with etc/ and wav/")
    parser.add_argument("alignments", type=Path, help="Kaldi's alignments of its training set")
    parser.add_argument("--copies", type=int, default=10)
    parser.add_argument("--rounds", type=int, default=3, help="the turns that each side takes")
    parser.add_argument("--systems", nargs="+", choices=SYSTEMS, default=list(SYSTEMS))
    arguments = parser.parse_args()
    copies = arguments.copies
    with tempfile.TemporaryDirectory() as scratch:
        small, large = Path(scratch, "small"), Path(scratch, "large")
        for recipe, count in ((small, 1), (large, copies)):
            prepare(recipe, arguments.corpus.absolute(), arguments.alignments, count)
        for system in arguments.systems:
            runs = {
                "AN4": partial(train, small, system, copies),
                f"{copies} times AN4": partial(train, large, system, 1),
            }
            costs = measure.compare_in_turns(system, runs, arguments.rounds)
            once, more = (max(cost.megabytes or 0 for cost in each) for each in costs.values())
            print(f"Peak MB: {once:.0f} and {more:.0f}, ratio {more / once:.2f}\n")


if __name__ == "__main__":
    main()
