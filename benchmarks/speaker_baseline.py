"""The EER that needs no network: that of each utterance's feature means and deviations."""

import argparse
from pathlib import Path

import numpy as np

from pyspeech.kaldi.archive import read_scp
from pyspeech.kaldi.tables import read_table
from pyspeech.scoring.backend import Backend, BackendSettings
from pyspeech.scoring.fusion import Fusion
from pyspeech.scoring.verification import TARGET_PRIOR, ErrorCurve, summary
from pyspeech.tasks.speaker.protocol import Protocol
from pyspeech.tasks.speaker.settings import TrialSettings

BACKENDS = {
    "LDA and cosines": BackendSettings(lda=40, shrinkage=1e-3),
    "the back end of egs/an4": BackendSettings(lda=200, scoring="plda", shrinkage=0.01, snorm=50),
}


def statistics(data: Path, remove_mean: bool) -> dict[str, np.ndarray]:
    return {
        name: np.append(matrix.mean(axis=0) * (not remove_mean), matrix.std(axis=0))
        for name, matrix in read_scp(data / "feats.scp")
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("features", type=Path, help="a folder of stage 1, such as data/fbank-ID")
    parser.add_argument("--remove-mean", action="store_true", help="as `input.cmvn: utterance`")
    arguments = parser.parse_args()

    train = statistics(arguments.features / "train", arguments.remove_mean)
    utt2spk = read_table(arguments.features / "train/utt2spk")
    vectors, speakers = np.array(list(train.values()), float), [utt2spk[name] for name in train]
    backends = {name: Backend.fit(vectors, speakers, each) for name, each in BACKENDS.items()}
    for data in (arguments.features / "dev", arguments.features / "test"):
        protocol = Protocol.read(arguments.features.parent / data.name, data, TrialSettings())
        embeddings, targets = statistics(data, arguments.remove_mean), protocol.trials.targets
        for name, backend in backends.items():
            curve = ErrorCurve.of(protocol.score(Fusion([backend]), embeddings), targets)
            print(f"{data}, {name}:\n{summary(curve, targets, TARGET_PRIOR)}")


if __name__ == "__main__":
    main()
