"""`pictures.json`: a task's latest plots, for the report. Reading it loads no torch."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pyspeech.storage.records import Damaged, Format

_FORMAT = Format("pictures", 1)
FILE_NAME = "pictures.json"

GreyImage = NDArray[np.uint8]
"""(height, width), the top row first."""


def write_plots(folder: Path, iteration: int, plots: Mapping[str, GreyImage]) -> None:
    rows = {name: [row.tobytes().hex() for row in image] for name, image in plots.items()}
    _FORMAT.write(folder / FILE_NAME, {"iteration": iteration, "pictures": rows})


def read_plots(folder: Path) -> dict[str, GreyImage]:
    """The plots, under their names with the iteration."""
    try:
        record = _FORMAT.read(folder / FILE_NAME)
    except (FileNotFoundError, Damaged):
        return {}
    return {
        f"{name}, at iteration {record['iteration']}": np.array(
            [np.frombuffer(bytes.fromhex(row), np.uint8) for row in rows]
        )
        for name, rows in record["pictures"].items()
    }
