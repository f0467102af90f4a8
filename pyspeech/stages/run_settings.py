"""From the options of `run.sh` to the checked settings of an experiment, a point or a fold."""

import argparse
import logging
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from pyspeech.configuration import differences, override, read_yaml
from pyspeech.errors import UserError
from pyspeech.experiment.config import Config
from pyspeech.experiment.layout import CONFIG_FILE, DATA, Experiment
from pyspeech.experiment.options import Remembered
from pyspeech.experiment.registry import find_system, make_config, open_experiment
from pyspeech.schedule.history import History
from pyspeech.settings import find_input
from pyspeech.stages.features import check_extractor
from pyspeech.stages.scripts import local_script
from pyspeech.stages.trained import RETRAIN, has_trained

log = logging.getLogger(__name__)


def read_settings(
    arguments: argparse.Namespace, swept: Sequence[str] = ()
) -> tuple[Config, Remembered]:
    """The settings of --conf, --set and --feats. `swept` holds a sweep's assignments."""
    assignments = [*arguments.set, *swept]
    values = read_yaml(_find_conf(arguments.conf, arguments.caller))
    for assignment in assignments:
        values = override(values, assignment)
    remembered = _recall(arguments, assignments, values)
    if remembered.feats:
        values = override(values, f"features.extractor={remembered.feats}")
    source = f"{arguments.conf} with --set" if arguments.set else arguments.conf
    if swept:
        source = f"{source} at the sweep's point {', '.join(swept)}"
    try:
        return make_config(values, source, arguments.caller), remembered
    except UserError as error:
        raise UserError(f"{error}{_hint_at_groups(assignments, str(error))}") from None


def _hint_at_groups(assignments: Sequence[str], error: str) -> str:
    """A group that is given another kind still holds the settings of the old one."""
    for assignment in assignments:
        match = re.fullmatch(r"([\w.]+)\.name=(.*)", assignment)
        if match and re.search(rf"{re.escape(match[1])}\.\w+: no such setting", error):
            return f"\nTo replace the whole group, give --set '{match[1]}={{name: {match[2]}}}'"
    return ""


def check_config(experiment: Experiment[Any], arguments: argparse.Namespace) -> None:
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


def _recall(
    arguments: argparse.Namespace, assignments: Sequence[str], values: Mapping[str, Any]
) -> Remembered:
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
    if any(assignment.startswith("features.extractor=") for assignment in assignments):
        return Remembered(corpus, None)
    if (arguments.exp / CONFIG_FILE).exists():
        return Remembered(corpus, own.feats)
    features = values.get("features")
    in_conf = isinstance(features, Mapping) and "extractor" in features
    return Remembered(corpus, None if in_conf else recipe.feats)


def refuse_changes(folder: Path, config: Config) -> None:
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
    # An experiment from before this limit existed goes on with a configuration that now has it.
    if "max_passes" not in read_yaml(folder / CONFIG_FILE).get("train", {}):
        free += ("train.max_passes.",)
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
    # --set is not remembered, so a language model that is not given again would silently go.
    for name, before, after in differences(old, new):
        if name.startswith("decode."):
            log.info("%s was %s, and is now %s", name, before, after)
