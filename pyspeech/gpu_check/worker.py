"""The process on each GPU. Rank zero prints the findings."""

import argparse
import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

import torch

from pyspeech.engine.distributed.ranks import Ranks, joining
from pyspeech.errors import as_program
from pyspeech.experiment.config import Config, NetworkConfig
from pyspeech.gpu_check.agreement import Finding, check_agreement
from pyspeech.gpu_check.corpus import open_task, quietly
from pyspeech.gpu_check.networks import FEED_FORWARD, configurations
from pyspeech.gpu_check.resumption import check_resumption
from pyspeech.gpu_check.speed import bare_rate, training_rate
from pyspeech.jobs.lifetime import die_with_parent
from pyspeech.storage import atomic

FAILURES_FILE = "failures.txt"
_SECONDS, _SECONDS_ON_A_CPU = 12.0, 0.1


def run_checks(
    folder: Path,
    configs: Mapping[str, Config],
    ranks: Ranks,
    seconds: float,
    say: Callable[[str], None],
) -> list[str]:
    """Give the checks that failed. Each speed is measured for `seconds`."""
    failures = []

    def show(name: str, findings: Iterable[Finding]) -> None:
        for each in findings:
            verdict = "ok" if each.passed else "FAILED"
            say(f"{name:<12} {each.check:<50} {each.error:>9.1e} {each.limit:>7g}  {verdict}")
            if not each.passed:
                failures.append(f"{name} {each.check}")

    say(f"{'Network':<12} {'Check':<50} {'Error':>9} {'Limit':>7}")
    tasks = {name: open_task(folder, config) for name, config in configs.items()}
    for name, task in tasks.items():
        show(name, check_agreement(task, configs[name].train, ranks))
    config = configs[FEED_FORWARD]
    assert isinstance(config, NetworkConfig)
    # A resumed run must also draw the same dropout masks.
    model = config.model.model_copy(update={"dropout": 0.1})
    task = open_task(folder, config.model_copy(update={"model": model}))
    show(FEED_FORWARD, check_resumption(task, config.train, ranks, folder))

    say(f"\n{'Network':<12} {'Frames a second':>16} {'Bare torch':>12} {'Ratio':>6}")
    for name, task in tasks.items():
        given = task, configs[name].train, ranks, seconds
        ours, bare = training_rate(*given), bare_rate(*given)
        say(f"{name:<12} {ours:>16,.0f} {bare:>12,.0f} {ours / bare:>6.2f}")
    return failures


def _describe(device: torch.device) -> str:
    if device.type != "cuda":
        return "CPU"
    found = torch.cuda.get_device_properties(device)
    return f"{found.name}, {found.total_memory / 2**30:.0f} GiB"


def main() -> None:
    die_with_parent()
    parser = argparse.ArgumentParser()
    parser.add_argument("folder", type=Path)
    parser.add_argument("--ngpu", type=int, required=True)
    parser.add_argument("--set", action="append", default=[])
    arguments = parser.parse_args()
    if not arguments.ngpu:
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
    with as_program(), quietly(), joining(need_gpu=arguments.ngpu > 0) as ranks:

        def say(line: str) -> None:
            if ranks.is_rank_zero:
                print(line, flush=True)

        devices = ranks.all_gather(_describe(ranks.device))
        say(f"torch {torch.__version__} on {'; '.join(devices)}\n")
        configs = configurations(arguments.set, tiny=not arguments.ngpu)
        seconds = _SECONDS if arguments.ngpu else _SECONDS_ON_A_CPU
        failures = run_checks(arguments.folder, configs, ranks, seconds, say)
        if ranks.is_rank_zero:
            atomic.write_text(arguments.folder / FAILURES_FILE, "; ".join(failures))


if __name__ == "__main__":
    main()
