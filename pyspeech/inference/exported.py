"""An exported model's folder, which is `final/` with an ONNX network in place of torch's."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import NoReturn, Self
from zipfile import BadZipFile

import numpy as np

from pyspeech.errors import UserError
from pyspeech.inference.onnx_session import OnnxSession
from pyspeech.inference.runner import Runner, Windows
from pyspeech.nn.encoders.settings import EncoderSettings, ReceptiveField
from pyspeech.search.transducer_search import Joiner
from pyspeech.storage.records import Damaged, Format

_FORMAT = Format("exported model", 1)
"""Its version also covers the network's inputs and outputs, and the joiner's arrays."""
EXPORT_FILE, NETWORK_FILE, JOINER_FILE = "export.json", "model.onnx", "joiner.npz"
_REMEDY = "Copy the folder again, or export the model again"


@dataclass(frozen=True)
class Export:
    """How the network is to be run."""

    int8: bool
    windows: Windows | None

    def write(self, folder: Path) -> None:
        _FORMAT.write(folder / EXPORT_FILE, asdict(self))


class OwnEncoder(EncoderSettings):
    """What an export keeps of the settings of a user's encoder. Exports store this class's name."""

    name: str = f"{__name__}:OwnEncoder"
    field: ReceptiveField | None = None

    @classmethod
    def of(cls, settings: EncoderSettings) -> Self:
        return cls(subsampling=settings.subsampling, field=settings.receptive_field())

    def receptive_field(self) -> ReceptiveField | None:
        return self.field

    def build(self, features: int) -> NoReturn:
        raise UserError("an exported encoder cannot be built again; give its experiment")


def is_exported(folder: Path) -> bool:
    return (folder / EXPORT_FILE).exists()


def open_exported(folder: Path, device: str, threads: int | None = None) -> Runner:
    if device != "cpu":
        raise UserError(
            f"{folder} is an exported model, which runs only on the CPU; "
            f"for {device}, give the experiment that it came from"
        )
    try:
        export = _FORMAT.read_as(folder / EXPORT_FILE, Export)
        runner = Runner(OnnxSession(folder / NETWORK_FILE, threads), export.windows)
    except Damaged as error:
        raise Damaged(f"{str(error).rstrip('.')}. {_REMEDY}") from None
    except FileNotFoundError as error:
        raise Damaged(f"{error.filename} is missing. {_REMEDY}") from None
    if export.int8:
        # A batch shares its scales of quantisation, so its other rows would change a result.
        runner.batch_frames = 0
    return runner


def write_joiner(joiner: Joiner, folder: Path) -> None:
    np.savez(folder / JOINER_FILE, **joiner._asdict())


def read_joiner(folder: Path) -> Joiner:
    path = folder / JOINER_FILE
    try:
        with path.open("rb") as file, np.load(file) as arrays:
            return Joiner(*(arrays[name] for name in Joiner._fields))
    except (FileNotFoundError, BadZipFile, EOFError, KeyError, ValueError):
        raise Damaged(f"{path} is missing or damaged. {_REMEDY}") from None
