"""Train and decode on AN4 beside ESPnet, on the same features and one thread each.

A speed leaves out start-up, which is the cost of the same command on next to no data.
`install_espnet.sh` sets the peer up.
"""

import argparse
import re
import sys
from dataclasses import dataclass
from pathlib import Path

from espnet_peer import Espnet
from measure import Cost, compare, copy_recipe, of_command

from pyspeech.experiment.registry import open_experiment
from pyspeech.kaldi.tables import read_table, read_transcripts
from pyspeech.schedule.timings import read_timings
from pyspeech.scoring.wer import score

ROWS = ("conformer", "decoding", "blstm")
FRAMES_PER_SECOND = 100


@dataclass(frozen=True)
class Recipe:
    """A copy of `egs/an4`."""

    folder: Path

    def run(self, name: str, *options: str | Path) -> Cost:
        command = [self.folder / "run.sh", "--conf", f"conf/{name}.yaml", "--nj", "1", *options]
        return of_command(command, self.folder / f"{name}.log")

    def train(self, name: str, *options: str) -> Cost:
        return self.run(name, "--stage", "2", "--stop-stage", "3", "--retrain", "true", *options)

    def start_training(self, name: str) -> Cost:
        limits = ("--set", "train.max_steps=1", "--set", "train.max_cv_items=1")
        return self.train(name, "--exp", f"exp/{name}-1", *limits)

    def decode_test_set(self, name: str, jobs: int = 1) -> Cost:
        """The first of so many of stage 4's jobs."""
        script = [sys.executable, "stages/4_infer.py", f"--exp=exp/{name}"]
        command = [*script, "--work=system.decode", "--job=1", f"--jobs={jobs}"]
        return of_command(command, self.folder / "decode.log", folder=self.folder)

    def experiment(self, name: str) -> Path:
        return self.folder / "exp" / name

    def parameters(self, name: str) -> str:
        log = (self.experiment(name) / "log/3_train.log").read_text()
        return str(re.findall(r"Training ([\d,]+) parameters", log)[0])

    def trained_frames(self, name: str) -> int:
        return sum(timing.length for timing in read_timings(self.experiment(name)))


def compare_training(recipe: Recipe, espnet: Espnet, name: str, epochs: int, *options: str) -> None:
    """Speeds for an epoch with its dev pass, and then the whole commands."""
    frames = sum(_lengths(espnet.features / "train"))
    ours, our_start = recipe.train(name, *options), recipe.start_training(name)
    theirs, their_start = espnet.train(name, epochs), espnet.train(name, 1, utterances=1)
    our_epochs = recipe.trained_frames(name) / frames
    print(f"Parameters: pyspeech {recipe.parameters(name)}, ESPnet {espnet.parameters(name)}")
    print(f"Peak MB: pyspeech {ours.megabytes:.0f}, ESPnet {theirs.megabytes:.0f}\n")
    an_epoch = {
        "pyspeech": (ours - our_start) / our_epochs,
        "ESPnet": (theirs - their_start) / epochs,
    }
    compare(f"{name}: an epoch", an_epoch, frames)
    whole = {f"pyspeech, epochs: {our_epochs:.0f}": ours, f"ESPnet, epochs: {epochs}": theirs}
    compare(f"{name}: with start-up", whole)


def compare_decoding(recipe: Recipe, espnet: Espnet, name: str) -> None:
    """Each side's own trained model on the test set."""
    lengths = _lengths(espnet.features / "test")
    recipe.run(name, "--stage", "4")
    ours, our_start = recipe.decode_test_set(name), recipe.decode_test_set(name, len(lengths))
    theirs, their_start = espnet.decode(name, "test"), espnet.decode(name, "test", utterances=1)
    costs = {"pyspeech": ours - our_start, "ESPnet": theirs - their_start}
    compare("joint decoding, beam 10", costs, sum(lengths))
    compare("the same with start-up", {"pyspeech": ours, "ESPnet": theirs})

    references = read_transcripts(espnet.features / "test/text")
    found = read_transcripts(recipe.experiment(name) / "test/hyp.txt")
    for side, hypotheses in zip(costs, (found, espnet.hypotheses(name, "test")), strict=True):
        wer = score(references, hypotheses).wer
        real_time = costs[side].cpu * FRAMES_PER_SECOND / sum(lengths)
        print(f"{side}: test WER {wer:.2f}, in {real_time:.3f} of real time")
    print(flush=True)


def _lengths(data: Path) -> list[int]:
    return [int(frames) for frames in read_table(data / "utt2num_frames").values()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="AN4, with etc/ and wav/")
    parser.add_argument("espnet", type=Path, help="the Python that has ESPnet")
    parser.add_argument("work", type=Path, help="a folder for both sides' files")
    parser.add_argument(
        "--rows", nargs="+", choices=ROWS, default=ROWS, help="decoding uses conformer's models"
    )
    parser.add_argument("--epochs", type=int, default=15, help="of ESPnet's Conformer")
    arguments = parser.parse_args()

    work = arguments.work.resolve()
    work.mkdir(parents=True, exist_ok=True)
    recipe = Recipe(work / "an4")
    if not recipe.folder.exists():
        copy_recipe("an4", recipe.folder)
    recipe.run("conformer", "--corpus", arguments.corpus.resolve(), "--stop-stage", "2")
    features = recipe.folder / open_experiment(recipe.experiment("conformer")).features
    espnet = Espnet(arguments.espnet.absolute(), features, work / "espnet")

    if "conformer" in arguments.rows:
        compare_training(recipe, espnet, "conformer", arguments.epochs)
    if "decoding" in arguments.rows:
        compare_decoding(recipe, espnet, "conformer")
    if "blstm" in arguments.rows:
        compare_training(recipe, espnet, "blstm", 1, "--set", "schedule.max_iterations=2")


if __name__ == "__main__":
    main()
