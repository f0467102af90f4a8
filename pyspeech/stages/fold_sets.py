"""Each fold's train, dev and test sets, with no speaker in two of them."""

from collections.abc import Iterator

from pyspeech.errors import UserError
from pyspeech.experiment.layout import DEV, TEST, TRAIN
from pyspeech.kaldi.datadir import DataDir, combine, hold_out_speakers
from pyspeech.kaldi.layout import is_perturbed, unperturbed


def split_by_speaker(
    train: DataDir, dev: DataDir, folds: int, min_dev_speakers: int = 1
) -> Iterator[dict[str, DataDir]]:
    """Test on every speaker of train and dev once. A fold's dev has the share that dev has now.

    Copies at other speeds stay with their speaker, and are only ever trained on.
    """
    pool = combine([train, dev])
    originals = pool.subset(name for name in pool.utt2spk if not is_perturbed(name))
    if (speakers := len(originals.speakers)) < folds:
        raise UserError(
            f"--folds {folds} needs as many speakers, but train and dev have {speakers} in utt2spk"
        )
    share = min(len(dev.utt2spk) / len(originals.utt2spk), 0.5)

    def sets(test: DataDir) -> dict[str, DataDir]:
        rest = originals.subset(originals.utt2spk.keys() - test.utt2spk.keys())
        held = _dev_utterances(rest, share, min_dev_speakers)
        unseen = held | test.utt2spk.keys()
        trained = (name for name in pool.utt2spk if unperturbed(name) not in unseen)
        return {TRAIN: pool.subset(trained), DEV: pool.subset(held), TEST: test}

    return map(sets, originals.split(folds))


def _dev_utterances(data: DataDir, share: float, min_speakers: int) -> set[str]:
    # With few speakers, a share below one speaker's would split speakers between train and dev.
    spoken = sorted(map(len, data.spk2utt.values()))
    if len(spoken) > 1:
        share = max(share, spoken[(len(spoken) - 1) // 2] / len(data.utt2spk))
    rest, held = hold_out_speakers(data, share)
    # Train keeps two speakers at least.
    added, spk2utt = rest.speakers[2:][: max(min_speakers - len(held.speakers), 0)], rest.spk2utt
    return {*held.utt2spk, *(name for speaker in added for name in spk2utt[speaker])}
