"""Write the parts of a data directory into its folder splitN, losing nothing that was there."""

import filecmp
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from pyspeech.errors import UserError
from pyspeech.kaldi import layout
from pyspeech.kaldi.datadir import DataDir
from pyspeech.kaldi.fix import back_up


def write_split(folder: Path, parts: Sequence[DataDir]) -> tuple[Path, Path | None]:
    """Give the folder of the parts, and the backup of any earlier tables that differed.

    An earlier table may have been edited or added by hand. Files other than tables stay in place.
    """
    destination = folder / f"split{len(parts)}"
    homes = [destination / str(number) for number in range(1, len(parts) + 1)]
    for home in (destination, *homes):
        if home.resolve() == folder.resolve() or (home.exists() and not home.is_dir()):
            raise UserError(f"{home} is in the way of the parts; move it")
    with TemporaryDirectory(prefix=".split-", dir=folder) as scratch:
        outdated = []
        for home, part in zip(homes, parts, strict=True):
            fresh = Path(scratch, home.name)
            part.write(fresh)
            names = [*layout.table_names(home), "spk2utt"] if home.exists() else []
            outdated += [home / name for name in names if _differs(home / name, fresh / name)]
    backup = None
    if outdated:
        backup = back_up(folder, [str(path.relative_to(folder)) for path in outdated])
    for path in outdated:
        path.unlink()
    for home, part in zip(homes, parts, strict=True):
        part.write(home)
    return destination, backup


def _differs(old: Path, new: Path) -> bool:
    return old.is_file() and not (new.exists() and filecmp.cmp(old, new, shallow=False))
