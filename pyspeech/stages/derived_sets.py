"""Data directories and settings for a fold or a decoding, made from those that the user has."""

import os
import shlex
import shutil
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from pyspeech.errors import UserError
from pyspeech.experiment.config import Config
from pyspeech.experiment.layout import DEV, TEST
from pyspeech.kaldi.datadir import DataDir
from pyspeech.stages.sources import named_files
from pyspeech.storage import backups

EXTRA_FILES = ("ctm", "trials", "enrolment")
"""What a data directory may hold besides its tables."""
_FILES_BY_SET = (("score", "ctm"), ("trials", "lists"), ("trials", "enrolments"))


def anchored(data: DataDir, bases: Sequence[Path]) -> DataDir:
    """Make relative paths and commands work from anywhere.

    A table's paths start from the first base where its first relative path exists.
    """

    def anchor(table: dict[str, str] | None) -> dict[str, str] | None:
        if not table:
            return table
        relative = (place for place in table.values() if place[0] != "/" or place[-1] == "|")
        files = [name for name in named_files([next(relative, "/")]) if not os.path.isabs(name)]
        holding = (base for base in bases if any(os.path.isfile(base / name) for name in files))
        base = next(holding, bases[0]).absolute()
        return {key: _anchored(place, base) for key, place in table.items()}

    return replace(data, wav=anchor(data.wav), feats=anchor(data.feats), cmvn=anchor(data.cmvn))


def _anchored(place: str, base: Path) -> str:
    if not place.endswith("|"):
        return os.path.join(base, os.path.expanduser(place))
    if place.startswith(("cd /", "cd '/")):
        return place
    return f"cd {shlex.quote(str(base))} && {place}"


def settings_for_other_sets(config: Config) -> dict[str, Any]:
    """The settings, less those that describe the recipe's own dev and test sets."""
    values = config.model_dump(mode="json")
    values["more_test_sets"] = []
    gone = (DEV, TEST, *config.more_test_sets)
    for group, name in _FILES_BY_SET:
        if isinstance(values.get(group), dict) and isinstance(
            files := values[group].get(name), dict
        ):
            values[group][name] = {key: path for key, path in files.items() if key not in gone}
    return values


def write_set(data: DataDir, folder: Path, extras: Sequence[Path] = ()) -> None:
    """Write a data directory, with copies of some other files, unless it is there already.

    Writing it again could make its features look out of date.
    """
    with suppress(UserError, OSError):
        names = {path.name for path in extras}
        copied = all(backups.are_equal(path, folder / path.name) for path in extras)
        stale = any((folder / name).exists() for name in EXTRA_FILES if name not in names)
        if copied and not stale and DataDir.read(folder) == data:
            return
    with backups.remaking(folder, usual=[".*"]):
        data.write(folder)
        for path in extras:
            shutil.copyfile(path, folder / path.name)


def link(place: Path, target: Path) -> None:
    """Make or renew a relative link, which survives a move of the recipe. A real file is left."""
    if place.is_symlink():
        place.unlink()
    if os.path.lexists(target) and not place.exists():
        whole = target.parent.resolve() / target.name
        place.symlink_to(os.path.relpath(whole, place.parent.resolve()))
