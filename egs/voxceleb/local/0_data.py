"""Stage 0 for VoxCeleb1, and for VoxCeleb2's development set, as their archives unpack."""

import shlex
import shutil
from collections.abc import Mapping
from pathlib import Path

from pydantic import Field

from pyspeech.api import UserError
from pyspeech.api.data import DataDir, hold_out_speakers
from pyspeech.api.recipes import DATA, DataStage, Settings
from pyspeech.api.scoring import Trials, voxceleb_id


class VoxCelebSettings(Settings):
    trials: str = "veri_test2.txt"
    """The test list, within the corpus. None of its speakers is trained on."""
    voxceleb2: bool = False
    """Train on VoxCeleb2's development set too, which needs ffmpeg."""
    dev_share: float = Field(0.02, gt=0, lt=1)


class VoxCeleb(DataStage):
    settings_class = VoxCelebSettings

    def prepare(self) -> Mapping[str, DataDir]:
        corpus, settings = self.corpus, self.settings
        wav = {name: str(path) for name, path in find(corpus, "wav", "wav").items()}
        if settings.voxceleb2:
            if not shutil.which("ffmpeg"):
                raise UserError("VoxCeleb2's audio is AAC; put ffmpeg on PATH")
            wav |= {name: decoded(path) for name, path in find(corpus, "dev/aac", "m4a").items()}
        everything = DataDir({name: name.partition("-")[0] for name in wav}, wav=wav)

        listed = corpus / settings.trials
        if not listed.is_file():
            raise UserError(f"{listed} is missing; put the list there, or name it in data.trials")
        trials = Trials.read(listed).matched_to(wav, listed, str(corpus))
        tested = {everything.utt2spk[name] for name in trials.names}
        rest = [name for name, speaker in everything.utt2spk.items() if speaker not in tested]
        if not rest:
            raise UserError(
                f"every speaker of {corpus} is in {settings.trials}; unpack VoxCeleb1's "
                "development set too, or set data.voxceleb2"
            )
        train, dev = hold_out_speakers(everything.subset(rest), settings.dev_share)
        (DATA / "test").mkdir()
        trials.write(DATA / "test" / "trials")
        return {"train": train, "dev": dev, "test": everything.subset(trials.names)}


def find(corpus: Path, folder: str, suffix: str) -> dict[str, Path]:
    """The recordings in any `folder` at the top of the corpus, or up to two levels down."""
    pattern = f"{folder}/id[0-9]*/*/[0-9]*.{suffix}"
    paths = [path for above in ("", "*/", "*/*/") for path in sorted(corpus.glob(above + pattern))]
    if not paths:
        raise UserError(f"{corpus} holds no {folder}/SPEAKER/VIDEO/00001.{suffix}; unpack it there")
    return {voxceleb_id("/".join(path.parts[-3:])): path for path in paths}


def decoded(path: Path) -> str:
    return f"ffmpeg -nostdin -v error -i {shlex.quote(str(path))} -f wav - |"


if __name__ == "__main__":
    VoxCeleb.main()
