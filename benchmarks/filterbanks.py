"""Time 40 filterbanks, from WAV files to an archive, beside Kaldi's `compute-fbank-feats`."""

import argparse
import tempfile
from pathlib import Path

import measure
import numpy as np

from pyspeech.features.extract import extract
from pyspeech.features.settings import FeatureSettings
from pyspeech.kaldi import programs
from pyspeech.kaldi.archive import read_scp
from pyspeech.kaldi.datadir import DataDir
from pyspeech.kaldi.tables import write_table

SETTINGS = FeatureSettings(num_mel_bins=40, dither=0)


def ours(wav: dict[str, str], folder: Path) -> measure.Cost:
    data = DataDir({name: name for name in wav}, wav=wav)
    archive, table = folder / "ours.ark", folder / "ours.scp"
    return measure.of_call(lambda: extract(data, SETTINGS, [1.0], archive, table))


def kaldi(wav: dict[str, str], folder: Path) -> measure.Cost:
    write_table(folder / "wav.scp", wav)
    options = [f"--num-mel-bins={SETTINGS.num_mel_bins}", f"--dither={SETTINGS.dither}"]
    tables = [f"scp:{folder}/wav.scp", f"ark,scp:{folder}/kaldi.ark,{folder}/kaldi.scp"]
    command = [str(programs.find("compute-fbank-feats")), *options, *tables]
    return measure.of_command(command, folder / "kaldi.log")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="a folder with WAV files of 16 kHz, such as AN4")
    parser.add_argument("--runs", type=int, default=5, help="the median run of each is reported")
    arguments = parser.parse_args()
    files = sorted(arguments.corpus.rglob("*.wav"))
    if len(files) < 2:
        parser.error(f"{arguments.corpus} needs at least two WAV files")
    wav = {f"{number:07}": str(path) for number, path in enumerate(files)}
    first = dict(list(wav.items())[:1])

    costs: dict[str, list[measure.Cost]] = {"pyspeech": [], "compute-fbank-feats": []}
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for _ in range(arguments.runs):
            for runs, extractor in zip(costs.values(), (ours, kaldi), strict=True):
                start_up = extractor(first, folder)
                runs.append(extractor(wav, folder) - start_up)
        pairs = zip(read_scp(folder / "ours.scp"), read_scp(folder / "kaldi.scp"), strict=True)
        gaps = np.concatenate([np.abs(a - b).max(axis=1) for (_, a), (_, b) in pairs])

    medians = {
        name: sorted(runs, key=lambda cost: cost.cpu)[len(runs) // 2]
        for name, runs in costs.items()
    }
    measure.compare(f"{len(wav):,} files", medians, frames=len(gaps))
    print(f"The features differ by at most {gaps.max():.1e}")


if __name__ == "__main__":
    main()
