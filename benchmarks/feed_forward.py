"""Train the classic sigmoid network on AN4 beside Kaldi's nnet1 and a bare torch loop.

Our cost is a whole iteration of stage 3: loading the model, a pass over the archives, saving, and
cross-validation. Kaldi's is its training and cross-validation programs. The bare loop only takes
steps, on spliced frames that are already in memory.
"""

import argparse
import contextlib
import itertools
import shlex
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import torch
from measure import Cost, compare_in_turns, copy_recipe, of_call, of_command
from torch import nn

from pyspeech.data.inputs import FeatureSet
from pyspeech.data.settings import InputSettings
from pyspeech.kaldi import programs
from pyspeech.schedule.timings import read_timings
from pyspeech.tasks.base.labels import Labels, read_counts

BINS, SPLICE, WIDTH, LAYERS = 40, 5, 512, 4
SMALL_BATCH, LARGE_BATCH = 256, 1024


@dataclass(frozen=True)
class Recipe:
    """A copy of `egs/an4`, whose `conf/dnn.yaml` learns Kaldi's alignments."""

    folder: Path
    alignments: Path

    def run(self, name: str, *options: str | Path) -> None:
        settings = (f"targets.alignments={self.alignments}", "schedule.max_iterations=1")
        options += ("--conf=conf/dnn.yaml", f"--exp=exp/{name}", *(f"--set={s}" for s in settings))
        of_command([self.folder / "run.sh", *options], self.folder / f"{name}.log")

    def iteration(self, batch_size: int, processes: int = 1, name: str = "dnn") -> Cost:
        options = (f"--nproc={processes}", f"--set=train.batch_size={batch_size}")
        self.run(name, "--stage=3", "--stop-stage=3", "--retrain=true", *options)
        timing = read_timings(self.folder / "exp" / name)[1]
        return Cost(timing.seconds, timing.cpu_seconds)

    def unconnected_halves(self, batch_size: int) -> Cost:
        """The limit for two processes on this machine: half of two separate runs at once."""
        with ThreadPoolExecutor(2) as pool:
            one, other = pool.map(partial(self.iteration, batch_size, 1), ("one", "other"))
        return Cost(max(one.wall, other.wall), one.cpu + other.cpu) / 2

    def features(self, name: str) -> Path:
        return next(self.folder.glob(f"data/fbank-*/{name}"))

    def labels(self, name: str) -> Path:
        return next(self.folder.glob(f"data/targets/*/{name}"))

    def layer_sizes(self) -> list[tuple[int, int]]:
        sizes = [BINS * (2 * SPLICE + 1), *[WIDTH] * LAYERS, len(read_counts(self.labels("train")))]
        return list(itertools.pairwise(sizes))


def kaldi_iteration(recipe: Recipe) -> Cost:
    def run(program: str, *arguments: str) -> Cost:
        command = [str(programs.find(program)), *arguments]
        return of_command(command, recipe.folder / "kaldi.log", folder=recipe.folder)

    def one_pass(name: str, options: list[str], *models: str) -> Cost:
        data = recipe.features(name)
        tables = (f"--utt2spk=ark:{data}/utt2spk", f"scp:{data}/cmvn.scp", f"scp:{data}/feats.scp")
        cmvn = shlex.join([str(programs.find("apply-cmvn")), "--norm-vars", *tables, "ark:-"])
        run("ali-to-post", f"scp:{recipe.labels(name)}/ali.scp", "ark:posteriors")
        options += ["--use-gpu=no", f"--minibatch-size={SMALL_BATCH}", "--feature-transform=splice"]
        return run("nnet-train-frmshuff", *options, f"ark:{cmvn} |", "ark:posteriors", *models)

    sizes = recipe.layer_sizes()
    layers = "".join(
        f"<AffineTransform> <InputDim> {inputs} <OutputDim> {outputs} <ParamStddev> 0.1\n"
        f"<{'Sigmoid' if number < LAYERS else 'Softmax'}> "
        f"<InputDim> {outputs} <OutputDim> {outputs}\n"
        for number, (inputs, outputs) in enumerate(sizes)
    )
    splice = (
        f"<Splice> <InputDim> {BINS} <OutputDim> {sizes[0][0]} "
        f"<BuildVector> {-SPLICE}:{SPLICE} </BuildVector>\n"
    )
    for name, prototype in (("untrained", layers), ("splice", splice)):
        (recipe.folder / f"{name}.proto").write_text(prototype)
        run("nnet-initialize", f"{name}.proto", name)
    training = one_pass("train", ["--learn-rate=0.008"], "untrained", "trained")
    validation = one_pass("dev", ["--cross-validate=true", "--randomize=false"], "trained")
    return training + validation


def bare_pass(recipe: Recipe) -> Cost:
    features = FeatureSet(recipe.features("train"), InputSettings(splice=SPLICE))
    labels = Labels.open(recipe.labels("train"))
    inputs = torch.tensor(np.vstack([features.read(key)[:n] for key, n in labels.lengths.items()]))
    with contextlib.chdir(recipe.folder):
        targets = torch.tensor(np.hstack([labels.read(key) for key in labels.lengths])).long()
    layers = [part for size in recipe.layer_sizes() for part in (nn.Linear(*size), nn.Sigmoid())]
    model = nn.Sequential(*layers[:-1])
    optimizer = torch.optim.SGD(model.parameters(), lr=0.08, momentum=0.9, fused=True)

    def train() -> None:
        for batch in torch.randperm(len(inputs)).split(SMALL_BATCH):
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(inputs[batch]), targets[batch]).backward()
            optimizer.step()

    return of_call(train)


def products_alone(recipe: Recipe, frames: int) -> Cost:
    """The matrix products of a training pass, which no loop on torch can do without."""
    layers = [
        (
            torch.randn(SMALL_BATCH, inputs),
            torch.randn(outputs, inputs),
            torch.randn(SMALL_BATCH, outputs),
        )
        for inputs, outputs in recipe.layer_sizes()
    ]

    def multiply() -> None:
        for _ in range(frames // SMALL_BATCH):
            for number, (inputs, weights, errors) in enumerate(layers):
                torch.mm(inputs, weights.T)
                torch.mm(errors.T, inputs)
                if number:
                    torch.mm(errors, weights)

    return of_call(multiply)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="AN4, with etc/ and wav/")
    parser.add_argument("alignments", type=Path, help="Kaldi's alignments of its training set")
    parser.add_argument("--rounds", type=int, default=3, help="the turns that each side takes")
    sizes = (SMALL_BATCH, LARGE_BATCH)
    parser.add_argument("--batches", type=int, nargs="+", choices=sizes, default=sizes)
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as scratch:
        recipe = Recipe(Path(scratch, "an4"), arguments.alignments.absolute())
        copy_recipe("an4", recipe.folder)
        recipe.run("dnn", "--corpus", arguments.corpus.absolute(), "--stop-stage=2")
        frames = int(read_counts(recipe.labels("train")).sum())
        contests = {
            SMALL_BATCH: {
                "pyspeech": lambda: recipe.iteration(SMALL_BATCH),
                "nnet-train-frmshuff": lambda: kaldi_iteration(recipe),
                "bare torch loop": lambda: bare_pass(recipe),
                "its products alone": lambda: products_alone(recipe, frames),
            },
            LARGE_BATCH: {
                "two processes": lambda: recipe.iteration(LARGE_BATCH, 2),
                "one process": lambda: recipe.iteration(LARGE_BATCH),
                "two unconnected halves": lambda: recipe.unconnected_halves(LARGE_BATCH),
            },
        }
        for size in arguments.batches:
            compare_in_turns(f"batch {size}", contests[size], arguments.rounds, frames)


if __name__ == "__main__":
    main()
