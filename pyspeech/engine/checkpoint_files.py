"""The names of an experiment's checkpoints. Listing them loads no torch."""

import re
from pathlib import Path

FOLDER = "checkpoints"


def checkpoint_path(experiment: Path, iteration: int, rejected: bool = False) -> Path:
    return experiment / FOLDER / f"iteration-{iteration:03d}{'.rejected' if rejected else ''}.pt"


def saved_checkpoints(experiment: Path) -> dict[Path, int]:
    """Map each checkpoint to its iteration. Copies that a user has renamed are ignored."""
    paths = (experiment / FOLDER).glob("iteration-*.pt")
    matches = {
        path: re.fullmatch(r"iteration-(\d{3,})(\.rejected)?\.pt", path.name) for path in paths
    }
    return {path: int(match[1]) for path, match in matches.items() if match}
