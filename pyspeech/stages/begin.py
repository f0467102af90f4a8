"""What `run.sh` does before any stage: check the settings, lock the experiment, record them.

A sweep, a cross-validation and the decoding of other data also start here.
"""

import argparse
from pathlib import Path
from typing import Any

from pyspeech.configuration import write_yaml
from pyspeech.errors import UserError, some
from pyspeech.experiment.layout import CONFIG_FILE, Experiment
from pyspeech.jobs.submit import check_wrapper
from pyspeech.stages import own_scripts
from pyspeech.stages.data import check_skipped
from pyspeech.stages.decode import decode
from pyspeech.stages.folds import cross_validate
from pyspeech.stages.options import Resources
from pyspeech.stages.run_settings import check_config, read_settings, refuse_changes
from pyspeech.stages.sources import warn_of_changed_audio, warn_of_changed_corpus
from pyspeech.stages.sweep import sweep
from pyspeech.stages.trained import TRAINING_LOCK, move_aside
from pyspeech.storage import locks


def begin(arguments: argparse.Namespace) -> None:
    folder = arguments.exp
    config, remembered = read_settings(arguments)
    experiment = Experiment(folder, config)
    if arguments.stage > 0:
        check_skipped(experiment, remembered.corpus if arguments.corpus else None)
    own_scripts.check_skipped(experiment, arguments.stage)
    check_config(experiment, arguments)
    if arguments.lock is None:
        return

    locks.claim(arguments.lock, folder)
    # A queue may still run the training of a run.sh that was killed.
    with locks.claiming(folder / TRAINING_LOCK):
        if arguments.retrain == "true":
            move_aside(folder)
        refuse_changes(folder, config)
        write_yaml(folder / CONFIG_FILE, config)
        remembered.write(folder)
        remembered.write(experiment.data)
    if arguments.stage > 0:
        warn_of_changed_corpus(experiment)
    if arguments.stage > 1:
        warn_of_changed_audio(experiment)


def _check_options(arguments: argparse.Namespace) -> None:
    if arguments.stage > arguments.stop_stage:
        raise UserError(f"--stage {arguments.stage} is after --stop-stage {arguments.stop_stage}")
    if arguments.retrain == "true" and not arguments.stage <= 3 <= arguments.stop_stage:
        raise UserError("--retrain true needs stage 3 among the stages to run")
    for name, least in (("nj", 1), ("nproc", 1), ("ngpu", 0), ("nodes", 1)):
        if getattr(arguments, name) < least:
            raise UserError(f"--{name} must be at least {least}")
    if arguments.ngpu and arguments.nproc not in (1, arguments.ngpu):
        raise UserError(f"--ngpu {arguments.ngpu} means a process for each GPU; leave out --nproc")
    _check_kind_of_run(arguments)
    # The stages replace what they find in an experiment, so it must not be just any folder.
    names = sorted(path.name for path in arguments.exp.glob("*"))
    if names and not {"lock", CONFIG_FILE}.intersection(names):
        raise UserError(f"--exp {arguments.exp} holds {some(names)}; give a new folder")
    check_wrapper(arguments.cmd)
    check_wrapper(arguments.train_cmd, arguments.nodes)


def _check_kind_of_run(arguments: argparse.Namespace) -> None:
    kinds = [
        name for name in ("sweep", "folds", "decode") if vars(arguments)[name] not in (None, [])
    ]
    if len(kinds) > 1:
        raise UserError(
            f"--{kinds[0]} and --{kinds[1]} cannot be combined; run one after the other"
        )
    if arguments.parallel is not None and kinds not in (["sweep"], ["folds"]):
        raise UserError("--parallel is for --sweep and --folds; --nj sets the jobs of one run")
    if arguments.parallel is not None and arguments.parallel < 1:
        raise UserError("--parallel must be at least 1")
    if arguments.decode and arguments.retrain == "true":
        raise UserError("--decode trains nothing; leave out --retrain")


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> Any:
        raise UserError(message.removeprefix("argument "))


def command_line() -> argparse.ArgumentParser:
    parser = _Parser()
    for name in ("--conf", "--exp", "--caller"):
        parser.add_argument(name, type=Path, required=True)
    for name in ("--stage", "--stop-stage"):
        parser.add_argument(name, type=int, choices=range(6), required=True)
    parser.add_argument("--set", action="append", default=[])
    parser.add_argument("--corpus")
    parser.add_argument("--feats", choices=("native", "kaldi", "existing"))
    parser.add_argument("--retrain", choices=("true", "false"))
    parser.add_argument("--train-cmd", required=True)
    parser.add_argument("--lock", type=int, help="run.sh's open lock file; without it, only check")
    for name in ("--sweep", "--decode"):
        parser.add_argument(name, action="append", default=[])
    for name in ("--folds", "--parallel"):
        parser.add_argument(name, type=int)
    parser.add_argument("--script", type=Path, default=Path("run.sh"))
    parser.add_argument("--argument", action="append", default=[], help="a word given to run.sh")
    Resources.add_arguments(parser)
    return parser


def main() -> None:
    arguments = command_line().parse_args()
    _check_options(arguments)
    if arguments.sweep:
        sweep(arguments)
    elif arguments.folds is not None:
        cross_validate(arguments)
    elif arguments.decode:
        decode(arguments)
    else:
        begin(arguments)
