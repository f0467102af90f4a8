"""The labels of the built-in tasks' outputs, and the files that tell those of another model.

A label begins with its kind, since the word A is neither the letter nor the phone.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from pyspeech.configuration import read_yaml
from pyspeech.experiment.final import MODEL, MODEL_FILE, WEIGHTS_FILE
from pyspeech.experiment.layout import CONFIG_FILE
from pyspeech.storage import stamps
from pyspeech.storage.stamps import Stamp
from pyspeech.tokens import vocabulary as tokens

if TYPE_CHECKING:
    from torch import nn

    from pyspeech.engine.inventory import Inventory, Source

_TRAINING_STAMP = "3_train.json"


def labelled(kind: str, names: Iterable[object]) -> list[str]:
    return [f"{kind} {name}" for name in names]


def token_labels(vocabulary: tokens.Vocabulary) -> list[str]:
    """Corpora spell the unknown token in either case."""
    blank, _, *others = vocabulary.tokens
    return labelled(vocabulary.kind, [blank, tokens.UNKNOWN, *others])


def token_inventory(
    vocabulary: tokens.Vocabulary, model_for: Callable[[int], "nn.Module"], data: Path
) -> "Inventory":
    from pyspeech.engine.inventory import Inventory

    return Inventory(token_labels(vocabulary), model_for, partial(_recover_tokens, data=data))


def _recover_tokens(source: "Source", data: Path) -> list[str] | None:
    """The labels of a recogniser, a synthesiser or an event detector."""
    if path := find_beside(source, tokens.FILE_NAME, data):
        return token_labels(tokens.Vocabulary.read(path.parent))
    experiment = _experiment_of(source)
    if path := find_beside(source, MODEL_FILE, data):
        settings = MODEL.read(path)["config"]
    elif experiment and (experiment / CONFIG_FILE).is_file():
        settings = read_yaml(experiment / CONFIG_FILE)
    else:
        return None
    if classes := settings.get("events", {}).get("classes"):
        return labelled("words", [tokens.BLANK, tokens.UNKNOWN, *classes])
    return None


def find_beside(source: "Source", name: str, data: Path) -> Path | None:
    """A file of the source's `final` folder, or else of the targets that it was trained on.

    Those are looked for in a data folder named as this experiment's is, which is `data`.
    """
    return next(filter(Path.is_file, (folder / name for folder in _folders(source, data))), None)


def _folders(source: "Source", data: Path) -> Iterator[Path]:
    path, experiment = source.path.resolve(), _experiment_of(source)
    if path.name == WEIGHTS_FILE and path.with_name(MODEL_FILE).is_file():
        yield path.parent
    if experiment:
        yield experiment / "final"
        yield from _targets_of(experiment, data)


def _experiment_of(source: "Source") -> Path | None:
    path = source.path.resolve()
    in_place = path.match(f"final/{WEIGHTS_FILE}") or path.match("checkpoints/iteration-*.pt")
    return path.parent.parent if in_place else None


def _targets_of(experiment: Path, data: Path) -> Iterator[Path]:
    """Targets may have been made again since, so only those with the same fingerprint count."""
    if not (trained := Stamp.read(experiment / _TRAINING_STAMP)):
        return
    for recipe in (*experiment.parents, Path()):
        for path in sorted((recipe / data).glob(f"targets/*/{stamps.FILE_NAME}")):
            made = Stamp.read(path)
            if made and made.facts["content"] == trained.inputs["targets"]:
                yield path.parent
