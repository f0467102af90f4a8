"""The names and tables of speed-perturbed copies."""

from collections.abc import Sequence

from pyspeech.kaldi.datadir import DataDir


def name_at(speed: float, name: str) -> str:
    """Name the copy of an utterance or speaker at a speed, as Kaldi does: `sp0.9-NAME`."""
    return name if speed == 1 else f"sp{float(speed)}-{name}"


def perturb_tables(data: DataDir, speeds: Sequence[float]) -> DataDir:
    """The directory of a copy of each utterance at each speed.

    The copies have no audio of their own, so it has no wav.scp. `utt2uniq` names their sources.
    """
    if tuple(speeds) == (1,):
        return data
    copies = [(name_at(speed, name), name, speed) for speed in speeds for name in data.utt2spk]
    return DataDir(
        utt2spk={copy: name_at(speed, data.utt2spk[name]) for copy, name, speed in copies},
        text={copy: data.text[name] for copy, name, _ in copies} if data.text else None,
        other={"utt2uniq": {copy: name for copy, name, _ in copies}},
    )
