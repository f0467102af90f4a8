"""What `run.sh` does before any stage: check the settings, lock the experiment, record them."""

import argparse
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from pyspeech.configuration import differences, override, read_yaml, write_yaml
from pyspeech.errors import UserError, some
from pyspeech.experiment.config import Config
from pyspeech.experiment.layout import CONFIG_FILE, DATA, Experiment
from pyspeech.experiment.options import Remembered
from pyspeech.experiment.registry import find_system, make_config, open_experiment
from pyspeech.jobs.submit import check_wrapper
from pyspeech.schedule.history import History
from pyspeech.settings import find_input
from pyspeech.stages import own_scripts
from pyspeech.stages.data import check_skipped
from pyspeech.stages.features import check_extractor
from pyspeech.stages.options import Resources
from pyspeech.stages.scripts import local_script
from pyspeech.stages.sources import warn_of_changed_audio, warn_of_changed_corpus
from pyspeech.stages.trained import RETRAIN, TRAINING_LOCK, has_trained, move_aside
from pyspeech.storage import locks


def begin(arguments: argparse.Namespace) -> None:
    folder, caller = arguments.exp, arguments.caller
    _check_options(arguments)
    values = read_yaml(_find_conf(arguments.conf, caller))
    for assignment in arguments.set:
        values = override(values, assignment)
    remembered = _recall(arguments, values)
    if remembered.feats:
        values = override(values, f"features.extractor={remembered.feats}")
    source = f"{arguments.conf} with --set" if arguments.set else arguments.conf
    try:
        config = make_config(values, source, caller)
    except UserError as error:
        raise UserError(f"{error}{_hint_at_groups(arguments.set, str(error))}") from None
    experiment = Experiment(folder, config)
    if arguments.stage > 0:
        check_skipped(experiment, remembered.corpus if arguments.corpus else None)
    own_scripts.check_skipped(experiment, arguments.stage)
    _check_config(experiment, arguments)
    if arguments.lock is None:
        return

    locks.claim(arguments.lock, folder)
    # A queue may still run the training of a run.sh that was killed.
    with locks.claiming(folder / TRAINING_LOCK):
        if arguments.retrain == "true":
            move_aside(folder)
        _refuse_changes(folder, config)
        write_yaml(folder / CONFIG_FILE, config)
        remembered.write(folder)
        remembered.write(experiment.data)
    if arguments.stage > 0:
        warn_of_changed_corpus(experiment)
    if arguments.stage > 1:
        warn_of_changed_audio(experiment)


def _hint_at_groups(assignments: Sequence[str], error: str) -> str:
    """A group that is given another kind still holds the settings of the old one."""
    for assignment in assignments:
        match = re.fullmatch(r"([\w.]+)\.name=(.*)", assignment)
        if match and re.search(rf"{re.escape(match[1])}\.\w+: no such setting", error):
            return f"\nTo replace the whole group, give --set '{match[1]}={{name: {match[2]}}}'"
    return ""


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
    # The stages replace what they find in an experiment, so it must not be just any folder.
    names = sorted(path.name for path in arguments.exp.glob("*"))
    if names and not {"lock", CONFIG_FILE}.intersection(names):
        raise UserError(f"--exp {arguments.exp} holds {some(names)}; give a new folder")
    check_wrapper(arguments.cmd)
    check_wrapper(arguments.train_cmd, arguments.nodes)


def _check_config(experiment: Experiment[Any], arguments: argparse.Namespace) -> None:
    config = experiment.config
    if config.train.parallel == "async" and arguments.nodes > 1:
        raise UserError("train.parallel=async shares memory, so it needs --nodes 1")
    if arguments.stage <= 1 <= arguments.stop_stage:
        check_extractor(config.features)
    # What the user's own stage 2 will make cannot be checked yet.
    own_targets = arguments.stage <= 2 and local_script(2)
    if arguments.stop_stage >= 2 and not own_targets:
        find_system(config.task)(experiment).check()


def _find_conf(conf: Path, caller: Path) -> Path:
    try:
        return find_input(conf, caller)
    except ValueError as error:
        here = ", ".join(map(str, sorted(Path("conf").glob("*.yaml"))))
        raise UserError(f"--conf {error}; this recipe has {here}") from None


def _recall(arguments: argparse.Namespace, values: Mapping[str, Any]) -> Remembered:
    """Take --corpus and --feats as given, or else as they last were."""
    own, recipe = Remembered.read(arguments.exp), Remembered.read(DATA)
    corpus = recipe.corpus or own.corpus
    if arguments.corpus:
        try:
            corpus = str(find_input(Path(arguments.corpus), arguments.caller))
        except ValueError as error:
            raise UserError(f"--corpus {error}") from None
    if arguments.feats:
        return Remembered(corpus, arguments.feats)
    if any(assignment.startswith("features.extractor=") for assignment in arguments.set):
        return Remembered(corpus, None)
    if (arguments.exp / CONFIG_FILE).exists():
        return Remembered(corpus, own.feats)
    features = values.get("features")
    in_conf = isinstance(features, Mapping) and "extractor" in features
    return Remembered(corpus, None if in_conf else recipe.feats)


def _refuse_changes(folder: Path, config: Config) -> None:
    """A trained model is never overwritten because a setting changed."""
    if not has_trained(folder):
        return
    trained = len(History.read(folder).records) - 1
    try:
        old, new = (c.model_dump(mode="json") for c in (open_experiment(folder).config, config))
    except UserError as error:
        raise UserError(
            f"{folder} holds a trained model, but its settings cannot be read: {error}\n"
            f"Restore {CONFIG_FILE} to go on. {RETRAIN}"
        ) from None
    free = tuple(f"{name}." for name in config.free_to_change)
    changes = [
        f"  {name}: was {before}, is now {after}"
        for name, before, after in differences(old, new)
        if not f"{name}.".startswith(free)
    ]
    if config.schedule.max_iterations < trained:
        limit = config.schedule.max_iterations
        changes.append(f"  schedule.max_iterations: is now {limit}, but {trained} are trained")
    if changes:
        raise UserError(
            f"{folder} was trained with other settings:\n" + "\n".join(changes) + f"\n{RETRAIN}"
        )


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
    Resources.add_arguments(parser)
    return parser


def main() -> None:
    begin(command_line().parse_args())
