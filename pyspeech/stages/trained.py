"""What an experiment holds of a trained model, so that none is ever overwritten."""

import itertools
import logging
import os
from pathlib import Path

from pyspeech.engine.checkpoint_files import saved_checkpoints
from pyspeech.errors import UserError
from pyspeech.experiment.final import MODEL, MODEL_FILE
from pyspeech.experiment.layout import CONFIG_FILE, FOLDS_PREFIX, SWEEP
from pyspeech.schedule import history
from pyspeech.schedule.history import History
from pyspeech.storage import atomic, backups
from pyspeech.storage.records import Damaged

log = logging.getLogger(__name__)

TRAINING_LOCK = "training.lock"
RETRAIN = "Give --exp DIR to train beside it, or --retrain true to move it aside and start afresh"


def _has_weights(folder: Path) -> bool:
    return any(saved_checkpoints(folder).values()) or any((folder / "final").glob("model.*"))


def has_trained(folder: Path) -> bool:
    """Whether an experiment holds more than an untrained model."""
    return _has_weights(folder) or len(History.read(folder).records) > 1


def read_history(folder: Path) -> History:
    """Refuse an experiment with no history: training would start again, over its model."""
    if not (read := History.read(folder)).records and _has_weights(folder):
        raise UserError(
            f"{folder} holds a trained model, but its {history.FILE_NAME} is missing or empty. "
            f"Restore that file to go on. {RETRAIN}"
        )
    return read


def keep_later_models(folder: Path, iterations: int) -> None:
    """Move to a backup the models of iterations that the history no longer lists."""
    later = [path for path, number in saved_checkpoints(folder).items() if number > iterations]
    if (folder / "final" / MODEL_FILE).exists():
        try:
            origin = MODEL.read(folder / "final" / MODEL_FILE)
        except Damaged:
            origin = {}
        if max(origin.get("averaged") or [origin.get("iteration", 0)]) >= iterations:
            later.append(folder / "final")
    if later:
        backup = backups.new_backup(folder)
        backups.move([str(path.relative_to(folder)) for path in later], folder, backup)
        log.warning(
            "%s ends at iteration %d, so the models of later iterations are now in %s",
            *(folder / history.FILE_NAME, iterations - 1, backup),
        )


def move_aside(folder: Path) -> None:
    """Move a run to `NAME.old-N`, for --retrain."""
    if not ((folder / history.FILE_NAME).exists() or _has_weights(folder)):
        return
    absolute = folder.resolve()
    names = (absolute.with_name(f"{absolute.name}.old-{n}") for n in itertools.count(1))
    old = next(name for name in names if not name.exists())
    old.mkdir()
    # The locks stay, since this run holds them. The settings go last, since they mark the folder.
    for path in sorted(folder.iterdir(), key=lambda path: path.name == CONFIG_FILE):
        has_own_models = path.name == SWEEP or path.name.startswith(FOLDS_PREFIX)
        if path.name not in ("lock", TRAINING_LOCK) and not has_own_models:
            path.rename(old / path.name)
    for table in old.glob("*/*.scp"):  # They hold absolute paths, which would lead to the new run.
        text = table.read_text(encoding="utf-8", errors="surrogateescape")
        for place in {absolute, folder.absolute()}:
            text = text.replace(f" {place}/", f" {old}/")
        atomic.write_text(table, text)
    log.info("Moved the old run to %s", os.path.relpath(old))
