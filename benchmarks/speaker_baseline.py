"""The EER that needs no network: each utterance's feature means and deviations, LDA and cosines."""

import argparse
from pathlib import Path

import numpy as np

from pyspeech.kaldi.archive import read_scp
from pyspeech.kaldi.tables import read_table
from pyspeech.scoring.backend import Backend, BackendSettings
from pyspeech.scoring.verification import TARGET_PRIOR, ErrorCurve, summary
from pyspeech.tasks.speaker.protocol import Protocol
from pyspeech.tasks.speaker.settings import TrialSettings


def statistics(data: Path, remove_mean: bool) -> dict[str, np.ndarray]:
    return {
        name: np.append(matrix.mean(axis=0) * (not remove_mean), matrix.std(axis=0))
        for name, matrix in read_scp(data / "feats.scp")
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("features", type=Path, help="a folder of stage 1, such as data/fbank-ID")
    parser.add_argument("--sets", nargs="+", default=["dev", "test"])
    parser.add_argument("--lda", type=int, default=40, help="the size to project to")
    parser.add_argument("--remove-mean", action="store_true", help="as `input.cmvn: utterance`")
    arguments = parser.parse_args()

    train = statistics(arguments.features / "train", arguments.remove_mean)
    utt2spk = read_table(arguments.features / "train/utt2spk")
    settings = BackendSettings(lda=arguments.lda, shrinkage=1e-3)
    vectors = np.array(list(train.values()), float)
    backend = Backend.fit(vectors, [utt2spk[name] for name in train], settings)
    for data in (arguments.features / name for name in arguments.sets):
        protocol = Protocol.read(data, TrialSettings())
        scores = protocol.score(backend, statistics(data, arguments.remove_mean))
        targets = protocol.trials.targets
        print(f"{data}:\n{summary(ErrorCurve.of(scores, targets), targets, TARGET_PRIOR)}")


if __name__ == "__main__":
    main()
