"""Exporting a model to a folder that pyspeech's commands take in place of its experiment."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pyspeech.errors import UserError
from pyspeech.experiment.config import NetworkConfig
from pyspeech.experiment.final import MODEL, MODEL_FILE, WEIGHTS_FILE
from pyspeech.exporting import networks
from pyspeech.exporting.eligibility import open_exportable, refusal
from pyspeech.exporting.tracing import CannotExport
from pyspeech.inference.exported import NETWORK_FILE, Export, OwnEncoder, write_joiner
from pyspeech.search.second_pass import RESCORING
from pyspeech.storage import atomic, manifest
from pyspeech.tasks.asr.model import AsrModel
from pyspeech.tasks.base.recognition.graph_files import GRAPH


def export(model: Path, destination: Path, *, int8: bool = False) -> float:
    """Write a new folder, and give the network's largest relative error in the check."""
    source, config = open_exportable(model)
    files = _files_for_inference(source)
    with exporting(model, destination) as folder:
        trained = networks.load(config, source)
        error = networks.as_session(trained).write(folder / NETWORK_FILE, int8)
        if isinstance(trained.first, AsrModel) and trained.first.transducer:
            write_joiner(trained.first.joiner(), folder)
        for name in files:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source / name, folder / name)
        record = MODEL.read(source / MODEL_FILE)
        settings = {**record["config"], **_in_place_of_own_code(config)}
        MODEL.write(folder / MODEL_FILE, {**record, "config": settings})
        Export(int8, trained.windows).write(folder)
    return error


@contextmanager
def exporting(model: Path, destination: Path) -> Iterator[Path]:
    """Give the folder to write in. Its files reach `destination` only if all goes well."""
    target = destination.resolve()
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise UserError(f"{destination} exists already; remove it, or name a new folder")
    # An empty folder keeps its owner and permissions, and may be a shell's own folder.
    built = target / "export" if target.exists() else target
    try:
        with atomic.building(built) as folder:
            yield folder
    except CannotExport as reason:
        raise refusal(model, reason) from None
    if built != target:
        for path in list(built.iterdir()):
            path.rename(target / path.name)
        built.rmdir()


def _files_for_inference(source: Path) -> list[Path]:
    found = [path for inner in (".", GRAPH, RESCORING) for path in (source / inner).glob("*")]
    left_out = (MODEL_FILE, WEIGHTS_FILE, manifest.FILE_NAME)
    return [p.relative_to(source) for p in found if p.is_file() and p.name not in left_out]


def _in_place_of_own_code(config: NetworkConfig) -> dict[str, object]:
    """Settings that name no class of the user's, whose module would load torch or be absent."""
    own = [name for name, group in config if ":" in str(getattr(group, "name", ""))]
    stand_ins = {
        "model": OwnEncoder.of(config.model).model_dump(mode="json"),
        "decoder": {"name": "recurrent"},  # Nothing builds it, nor the speaker's loss.
        "loss": {},
    }
    return {name: stand_ins[name] for name in own}
