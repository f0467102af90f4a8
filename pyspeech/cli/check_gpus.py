"""`pyspeech check-gpus`: agreement with the CPU, resumption and speed, without a corpus."""

import argparse
import tempfile
from pathlib import Path

from pyspeech.errors import UserError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--ngpu",
        type=int,
        metavar="N",
        help="the GPUs to use (default: all). 0 tries the checks on two CPU processes, "
        "with tiny networks",
    )
    parser.add_argument(
        "--set",
        action="append",
        default=[],
        metavar="train.NAME=VALUE",
        help="change a setting, such as train.compile=true or train.max_frames=10000",
    )


def run(arguments: argparse.Namespace) -> None:
    if others := [each for each in arguments.set if not each.startswith("train.")]:
        raise UserError(f"--set {others[0]}: only `train` settings can be changed here")
    gpus = _count_gpus(arguments.ngpu)
    from pyspeech.engine.distributed.launch import launch
    from pyspeech.gpu_check import corpus, networks, worker

    configs = networks.configurations(arguments.set, tiny=not gpus)
    with tempfile.TemporaryDirectory(prefix="pyspeech-check-") as folder:
        corpus.write_corpus(Path(folder), configs.values(), tiny=not gpus)
        options = f"--ngpu={gpus}", *(f"--set={each}" for each in arguments.set)
        if not launch(["-m", worker.__name__, folder, *options], gpus or 2):
            raise KeyboardInterrupt
        if failures := Path(folder, worker.FAILURES_FILE).read_text(encoding="utf-8"):
            raise UserError(f"these checks failed: {failures}")
    print("\nAll checks passed." if gpus else "\nAll checks passed on the CPU. No GPU was checked.")


def _count_gpus(wanted: int | None) -> int:
    if wanted is not None and wanted < 0:
        raise UserError("--ngpu must be at least 0")
    import torch

    found = torch.cuda.device_count()
    if (1 if wanted is None else wanted) > found:
        raise UserError(
            f"torch {torch.__version__} finds {found} GPUs here. Run this where the GPUs are, "
            "with a build of torch for CUDA, and check CUDA_VISIBLE_DEVICES"
        )
    return found if wanted is None else wanted
