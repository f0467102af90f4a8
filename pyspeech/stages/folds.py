"""`run.sh --folds`: cross-validation by speaker.

A fold runs in a recipe of its own, made of links to the user's files, in which `data/` holds that
fold's sets. So a user's script that names `data/train` never sees the fold's test speakers.
"""

import argparse
import itertools
import logging
import os
import shlex
import shutil
from dataclasses import replace
from pathlib import Path

from pyspeech.errors import UserError
from pyspeech.experiment.config import Config
from pyspeech.experiment.layout import DATA, DEV, FOLDS_PREFIX, SHARED, TRAIN, Experiment
from pyspeech.experiment.registry import make_config
from pyspeech.kaldi.datadir import DataDir
from pyspeech.report.pooling import forget_pooled, pool_folds
from pyspeech.stages import own_scripts
from pyspeech.stages.data import check_skipped
from pyspeech.stages.derived_sets import anchored, link, settings_for_other_sets, write_set
from pyspeech.stages.fold_sets import split_by_speaker
from pyspeech.stages.own_work import own_alignments
from pyspeech.stages.run_settings import check_config, read_settings
from pyspeech.stages.scripts import local_script, plain_script
from pyspeech.stages.subruns import (
    Part,
    count_at_once,
    refuse_failures,
    run_alone,
    run_side_by_side,
)
from pyspeech.storage import atomic, locks

log = logging.getLogger(__name__)

MAX_FOLDS = 100
_OWN_FOLDERS = (DATA, Path("exp"))
_NOT_LINKED = (*map(str, _OWN_FOLDERS), "path.sh")
_MADE_BY_STAGE_2 = (("targets", "alignments"), ("targets", "dev_alignments"), ("decode", "graph"))
_VERIFICATION_DEV_SPEAKERS = 3


def cross_validate(arguments: argparse.Namespace) -> None:
    count, first, last = arguments.folds, arguments.stage, arguments.stop_stage
    if not 2 <= count <= MAX_FOLDS:
        raise UserError(f"--folds must be from 2 to {MAX_FOLDS}, not {count}")
    folder = arguments.exp / f"{FOLDS_PREFIX}{count}"
    shared = Part(folder / SHARED, *read_settings(arguments))
    experiment = Experiment(shared.folder, shared.config)
    # A user's own stage 1 leaves each utterance's features in the sets' tables, for every fold.
    last_shared = 1 if plain_script(1) else 0
    if first > 0:
        check_skipped(experiment, shared.remembered.corpus if arguments.corpus else None)
    own_scripts.check_skipped(experiment, min(first, last_shared + 1))
    check_config(experiment, arguments)
    folds = [_fold(shared, number) for number in range(1, count + 1)]
    for fold in folds:
        fold.check(arguments)
    if arguments.lock is None:
        return

    locks.claim(arguments.lock, arguments.exp)
    if first <= last_shared:
        run_alone(shared.subrun(arguments, first, min(last, last_shared), label=""))
    if last <= last_shared:
        return
    _make_recipes(experiment, folds)
    forget_pooled(folder)
    for fold in folds if arguments.retrain == "true" else ():
        fold.move_aside()
    start, at_once = max(first, last_shared + 1), min(count_at_once(arguments), count)
    runs = [fold.subrun(arguments, start, last, fold.folder.name) for fold in folds]
    log.info("Running %d folds in %s, %d at a time", count, folder, at_once)
    refuse_failures(run_side_by_side(runs, at_once), count, "folds")
    if last == 5:
        print(pool_folds(folder, [fold.folder for fold in folds]), end="")


def _fold(shared: Part, number: int) -> Part:
    home = shared.folder.parent
    recipe = home / f"recipe-{number}"
    config = _fold_settings(shared.config, recipe)
    return replace(shared, folder=home / f"fold-{number}", config=config, recipe=recipe)


def _fold_settings(config: Config, recipe: Path) -> Config:
    values = settings_for_other_sets(config)
    if config.task == "hybrid" and local_script(2):
        # What the user's stage 2 writes in the recipe, it writes in each fold's recipe.
        for (group, name), own in itertools.product(_MADE_BY_STAGE_2, _OWN_FOLDERS):
            if (path := getattr(getattr(config, group), name)) and path.is_relative_to(
                own.resolve()
            ):
                values[group][name] = str(
                    (recipe / own / path.relative_to(own.resolve())).resolve()
                )
    return make_config(values, "the settings of a fold")


def _make_recipes(experiment: Experiment[Config], folds: list[Part]) -> None:
    def read(name: str) -> DataDir:
        if not (source := experiment.data / name).is_dir():
            raise UserError(f"{source} is missing. Stage 0 (data) makes it: run with --stage 0")
        return anchored(DataDir.read(source), [Path()])

    least = _VERIFICATION_DEV_SPEAKERS if experiment.config.task == "speaker" else 1
    splits = split_by_speaker(read(TRAIN), read(DEV), len(folds), least)
    more = {name: read(name) for name in experiment.config.more_dev_sets}
    if models := sorted(experiment.local.glob("lm.*")):
        log.warning(
            "every fold uses %s. If that was made from the transcripts of train or dev, "
            "the results will be too good",
            models[0],
        )
    for fold, sets in zip(folds, splits, strict=True):
        _link_recipe(fold.recipe)
        _share_data(experiment, fold.recipe / DATA)
        for name, data in {**sets, **more}.items():
            write_set(data, fold.recipe / DATA / name)


def _link_recipe(recipe: Path) -> None:
    for own in _OWN_FOLDERS:
        (recipe / own).mkdir(parents=True, exist_ok=True)
    for entry in Path().iterdir():
        if entry.name not in _NOT_LINKED and not recipe.resolve().is_relative_to(entry.resolve()):
            link(recipe / entry.name, entry)
    atomic.write_text(
        recipe / "path.sh",
        "# The recipe's own path.sh, sourced in its folder, since it may hold relative paths.\n"
        f"pushd {shlex.quote(os.getcwd())} >/dev/null\n. ./path.sh\npopd >/dev/null\n",
    )


def _share_data(experiment: Experiment[Config], data: Path) -> None:
    """Give a fold the folders of data/ that hold neither sets nor work on them, such as local/."""
    made_later = ("targets", "rescoring", own_alignments(experiment).name)
    for entry in filter(Path.is_dir, experiment.data.iterdir()):
        is_set_or_features = (entry / "utt2spk").exists() or (entry / "lock").exists()
        if is_set_or_features or entry.name in made_later or entry.name.startswith("backup-"):
            continue
        if not local_script(2):
            link(data / entry.name, entry)
            continue
        # The user's stage 2 may write in these folders, so each fold has copies.
        if (data / entry.name).is_symlink():
            (data / entry.name).unlink()
        shutil.copytree(entry, data / entry.name, copy_function=_copy_if_newer, dirs_exist_ok=True)


def _copy_if_newer(source: str, destination: str) -> None:
    if not os.path.exists(destination) or os.path.getmtime(source) > os.path.getmtime(destination):
        shutil.copy2(source, destination)
