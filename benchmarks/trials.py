"""Time a million trials, from reading their list to the EER, with LDA, PLDA and adaptive S-norm."""

import argparse
import resource
import sys
import tempfile
from pathlib import Path

import measure
import numpy as np

from pyspeech import cli
from pyspeech.scoring.backend import Backend, BackendSettings
from pyspeech.scoring.trials import Trials

SPEAKERS, UTTERANCES, SIZE = 1000, 20, 256


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=1_000_000)
    count = parser.parse_args().trials
    random = np.random.default_rng(0)
    owners = np.arange(SPEAKERS).repeat(UTTERANCES)
    vectors = random.normal(size=(SPEAKERS, SIZE))[owners] + random.normal(
        0, 2, (len(owners), SIZE)
    )
    utt2spk = {f"id{owner:05}-{row:05}": f"id{owner:05}" for row, owner in enumerate(owners)}
    embeddings = dict(zip(utt2spk, vectors, strict=True))
    settings = BackendSettings(lda=200, scoring="plda", snorm=300)
    backend = Backend.fit(vectors, list(utt2spk.values()), settings)

    with tempfile.TemporaryDirectory() as folder:
        listed, scores = Path(folder, "trials"), Path(folder, "scores")
        Trials.among(utt2spk, count).write(listed)

        def score() -> None:
            trials = Trials.read(listed)
            enrolled = backend.enrol(embeddings[name][None] for name in trials.names)
            trials.write_scores(scores, backend.score(enrolled, trials.pairs))

        costs = {
            "Reading the trials, scoring them and writing the scores": measure.of_call(score),
            "pyspeech score eer": measure.of_call(
                lambda: cli.main(["score", "eer", str(listed), str(scores)])
            ),
        }
    for work, cost in costs.items():
        print(f"{work}: {cost.wall:.1f} s elapsed, {cost.cpu:.1f} s of CPU time")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print(f"{peak * (1 if sys.platform == 'darwin' else 1024) / 1e6:.0f} MB at the peak")


if __name__ == "__main__":
    main()
