"""The real-time factor of decoding a set to lattices on one core, and of each rescoring pass."""

import argparse
import contextlib
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from pyspeech.data.inputs import FeatureSet
from pyspeech.experiment.layout import DEV
from pyspeech.experiment.registry import open_experiment
from pyspeech.inference.recogniser import find_recogniser


def measure(folder: Path, name: str, every: int) -> None:
    task, config, final = find_recogniser(folder)
    settings = task.chosen_search(config, final)
    recogniser = task.open_recogniser(config, final, [settings], "cpu")
    search = task.open_lattice_search(final, settings, "cpu")
    features = FeatureSet(open_experiment(folder).features / name, config.input)
    keys = list(features.frames)[::every]
    seconds = sum(features.frames[key] for key in keys) * config.features.frame_shift / 1000
    print(f"{seconds:.0f} s of {name}; beam {settings.beam:g}, max_active {settings.max_active}")

    def network(key: str) -> Any:
        [(_, outputs)] = recogniser.runner.run([(key, features.read(key))])
        return recogniser.graph_scores(outputs)

    steps: dict[str, Callable[[Any], Any]] = {"Network": network, "Lattices": search.decode}
    if search.second_pass.ngram:
        steps["N-gram rescoring"] = search.ngram_pass
    if search.second_pass.neural:
        steps["Neural rescoring"] = search.neural_pass
    items: list[Any] = keys
    for title, step in steps.items():
        step(items[0])  # Loading and compiling are not counted.
        start = time.process_time()
        items = list(map(step, items))
        print(f"{title}: {(time.process_time() - start) / seconds:.4f} of real time, by CPU time")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("experiment", type=Path, help="a finished one that has a graph")
    parser.add_argument("--set", default=DEV, help="default: %(default)s")
    parser.add_argument(
        "--every", type=int, default=1, metavar="N", help="take every Nth utterance"
    )
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    experiment = arguments.experiment.absolute()
    with contextlib.chdir(experiment.parent.parent):
        measure(experiment, arguments.set, arguments.every)


if __name__ == "__main__":
    main()
