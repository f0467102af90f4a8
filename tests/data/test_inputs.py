import subprocess

import numpy as np
import pytest

import toy
from pyspeech.data.augment import apply_masks
from pyspeech.data.inputs import FeatureSet, splice, stack
from pyspeech.data.settings import AugmentSettings, InputSettings
from pyspeech.errors import UserError
from pyspeech.kaldi.archive import read_archive


def test_a_splice_is_centred_and_repeats_the_edges():
    frames = np.array([[1, 2], [3, 4], [5, 6]], np.float32)
    assert splice(frames, 1).tolist() == [
        [1, 2, 1, 2, 3, 4],
        [1, 2, 3, 4, 5, 6],
        [3, 4, 5, 6, 5, 6],
    ]


def test_input_equals_kaldis_cmvn_deltas_and_splice(tmp_path, kaldi_bin):
    toy.write_set(tmp_path, [30, 1, 7])
    pipeline = (
        "apply-cmvn --norm-vars --utt2spk=ark:utt2spk scp:cmvn.scp scp:feats.scp ark:- | "
        "add-deltas ark:- ark:- | splice-feats --left-context=2 --right-context=2 ark:- ark:out.ark"
    )
    subprocess.run(["/bin/sh", "-c", pipeline], cwd=tmp_path, env={"PATH": kaldi_bin}, check=True)
    features = FeatureSet(tmp_path, InputSettings(deltas=2, splice=2))
    expected = dict(read_archive(f"ark:{tmp_path}/out.ark"))
    assert len(expected) == 3
    for name, matrix in expected.items():
        np.testing.assert_allclose(features.read(name), matrix, atol=1e-4)


def test_cmvn_by_utterance_and_by_corpus(tmp_path):
    toy.write_set(tmp_path, [30, 20])
    by_utterance = FeatureSet(tmp_path, InputSettings(cmvn="utterance")).read("u000")
    np.testing.assert_allclose(by_utterance.mean(axis=0), 0, atol=1e-5)
    np.testing.assert_allclose(by_utterance.std(axis=0), 1, atol=1e-4)

    raw = np.concatenate([matrix for _, matrix in read_archive(f"scp:{tmp_path}/feats.scp")])
    spliced = FeatureSet(tmp_path, InputSettings(cmvn="corpus", splice=1))
    mean, deviation = spliced.mean_and_deviation(["u000", "u001"])
    np.testing.assert_allclose(mean, np.tile(raw.mean(axis=0), 3), atol=1e-5)
    np.testing.assert_allclose(deviation, np.tile(raw.std(axis=0), 3), atol=1e-5)


def test_an_archive_rewritten_with_other_lengths_is_noticed(tmp_path):
    toy.write_set(tmp_path, [30])
    features = FeatureSet(tmp_path, InputSettings())
    toy.write_set(tmp_path, [20])
    with pytest.raises(UserError, match=r"u000: .* holds 20 frames, but held 30"):
        features.read("u000")


def keep_mask(settings, seeds, lengths, frames, bins):
    batch = np.ones((len(seeds), frames, bins), np.float32)
    apply_masks(batch, np.zeros(bins, np.float32), settings, seeds, lengths, bins)
    return batch == 1


def test_every_copy_of_a_masked_bin_gets_its_own_fill():
    settings = AugmentSettings(frequency_masks=1, max_mask_bins=2)
    batch, fill = np.zeros((20, 3, 12), np.float32), np.arange(1, 13, dtype=np.float32)
    apply_masks(batch, fill, settings, np.arange(20), np.full(20, 3), 4)
    masked = ~keep_mask(settings, np.arange(20), np.full(20, 3), 3, 4)
    assert masked.any()
    assert (batch == np.tile(masked, 3) * fill).all()


def test_masks_are_bounded_bands_that_depend_on_the_example_alone():
    settings = AugmentSettings(frequency_masks=1, max_mask_bins=4, time_masks=1, max_mask_frames=6)
    seeds, lengths = np.arange(300), np.full(300, 20)
    keep = keep_mask(settings, seeds, lengths, 25, 10)
    assert set((~keep.any(axis=1)).sum(axis=1)) == set(range(5))
    assert set((~keep.any(axis=2)).sum(axis=1)) == set(range(7))
    assert keep[:, 20:].any(axis=2).all()
    assert (keep_mask(settings, seeds[7:8], lengths[7:8], 20, 10)[0] == keep[7, :20]).all()


@pytest.mark.parametrize(
    ("frames", "skip", "expected"),
    [(3, 2, [[0, 1, 2], [2, 3, 4], [4, 4, 4]]), (1, 3, [[0], [3]]), (2, 5, [[0, 1]])],
)
def test_stacking_joins_frames_and_repeats_the_last(frames, skip, expected):
    assert stack(np.arange(5, dtype=np.float32)[:, None], frames, skip).tolist() == expected


def test_a_short_example_gets_shorter_masks():
    settings = AugmentSettings(time_masks=1, max_mask_frames=15, max_mask_share=0.1)
    lengths = np.tile([40, 400], 200)
    masked = (~keep_mask(settings, np.arange(400), lengths, 400, 1)).sum(axis=(1, 2))
    assert (masked[::2].max(), masked[1::2].max()) == (4, 15)
