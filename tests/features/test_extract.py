import logging
import subprocess

import numpy as np
import pytest
import soundfile
from numpy.testing import assert_allclose, assert_array_equal

from pyspeech.errors import UserError
from pyspeech.features.extract import choose_sample_rate, compute, extract
from pyspeech.features.settings import FeatureSettings
from pyspeech.kaldi.archive import read_archive
from pyspeech.kaldi.datadir import DataDir, Segment
from pyspeech.kaldi.layout import unperturbed

NOISE = np.random.default_rng(0).normal(0, 1000, (16000, 2)).astype(np.int16)


def data_dir(wav, segments=None):
    return DataDir(dict.fromkeys(segments or wav, "speaker"), wav=wav, segments=segments)


@pytest.fixture
def folder(tmp_path):
    path = tmp_path / "mes données, 1"
    path.mkdir()
    return path


@pytest.fixture
def sound(folder):
    def write(name, samples=NOISE[:, 0], rate=16000, subtype=None):
        soundfile.write(folder / name, samples, rate, subtype)
        return str(folder / name)

    return write


@pytest.fixture
def features(folder):
    def run(data, speeds=(1.0,), skipped=(), **fields):
        ark, scp = folder / "feats.ark", folder / "feats.scp"
        extract(data, FeatureSettings(**fields), speeds, ark, scp)
        made = dict(read_archive(f"scp:{scp}"))
        assert data.utt2spk.keys() - set(map(unperturbed, made)) == set(skipped)
        return made

    return run


@pytest.fixture
def speech(an4):
    return {path.stem: str(path) for path in sorted(an4.glob("wav/an4test_clstk/*/*.wav"))[::30]}


@pytest.fixture
def by_kaldi(kaldi_bin, speech, tmp_path):
    """Run Kaldi's programs on the speech as a Kaldi user would."""
    (tmp_path / "wav.scp").write_text("".join(f"{key} {path}\n" for key, path in speech.items()))

    def run(script):
        environment = {"PATH": str(kaldi_bin)}
        subprocess.run(f"{script} ark:out", shell=True, cwd=tmp_path, env=environment, check=True)
        return dict(read_archive(f"ark:{tmp_path}/out"))

    return run


def assert_same(found, expected, atol):
    assert sorted(found) == sorted(expected)
    for key in expected:
        assert_allclose(found[key], expected[key], rtol=0, atol=atol, strict=True)


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("fbank", ""),
        ("fbank", "--num-mel-bins=80 --snip-edges=false"),
        ("fbank", "--num-mel-bins=40 --window-type=hamming --use-energy=true --htk-compat=true"),
        ("fbank", "--use-energy=true --raw-energy=false --energy-floor=1e4 --window-type=hanning"),
        ("fbank", "--use-power=false --remove-dc-offset=false --window-type=rectangular"),
        ("fbank", "--round-to-power-of-two=false --preemphasis-coefficient=0 --window-type=sine"),
        ("fbank", "--frame-length=32.1 --frame-shift=12.6 --snip-edges=false"),
        ("mfcc", ""),
        ("mfcc", "--htk-compat=true --window-type=blackman --blackman-coeff=0.4"),
        ("mfcc", "--use-energy=false --htk-compat=true --cepstral-lifter=0"),
        ("mfcc", "--use-energy=false --num-mel-bins=40 --num-ceps=40 --high-freq=-400"),
    ],
)
def test_both_extractors_follow_a_conf_file_as_kaldi_does(
    features, speech, by_kaldi, tmp_path, kind, options
):
    conf = tmp_path / f"{kind}.conf"
    conf.write_text("\n".join(options.split()))
    expected = by_kaldi(f"compute-{kind}-feats --dither=0 --config={conf.name} scp:wav.scp")
    assert_same(features(data_dir(speech), kaldi_conf=conf), expected, 2e-3)
    assert_same(features(data_dir(speech), kaldi_conf=conf, extractor="kaldi"), expected, 0)


def test_linear_filterbanks_agree_with_kaldi(features, speech, by_kaldi):
    expected = by_kaldi("compute-fbank-feats --dither=0 --use-log-fbank=false scp:wav.scp")
    for key, matrix in features(data_dir(speech), num_mel_bins=23, use_log_fbank=False).items():
        assert_allclose(matrix, expected[key], rtol=2e-3)


def test_kaldi_offers_plp_with_pitch(features, speech, by_kaldi):
    expected = by_kaldi(
        "compute-kaldi-pitch-feats scp:wav.scp ark:- |"
        "process-kaldi-pitch-feats --delta-pitch-noise-stddev=0 ark:- ark:pitch &&"
        "compute-plp-feats --dither=0 scp:wav.scp ark:- | paste-feats ark:- ark:pitch"
    )
    fields = {"kind": "plp", "pitch": True, "num_mel_bins": 23, "use_energy": True}
    assert_same(features(data_dir(speech), extractor="kaldi", **fields), expected, 0)


@pytest.mark.usefixtures("kaldi_bin")
@pytest.mark.parametrize(("samples", "snip_edges"), [(400, True), (80, False), (721, False)])
def test_pitch_covers_the_shortest_audio(samples, snip_edges):
    ours = compute(NOISE[:samples, 0], FeatureSettings(snip_edges=snip_edges))
    settings = FeatureSettings(extractor="kaldi", pitch=True, snip_edges=snip_edges)
    assert_allclose(compute(NOISE[:samples, 0], settings)[:, :-3], ours, atol=2e-3)


def test_segments_agree_with_extract_segments(features, speech, by_kaldi, tmp_path):
    recording = next(iter(speech))
    segments = {"a": Segment(recording, 0.29, 0.57), "b": Segment(recording, 0.5)}
    (tmp_path / "segments").write_text("".join(f"{k} {v}\n" for k, v in segments.items()))
    expected = by_kaldi(
        "extract-segments scp:wav.scp segments ark:- | compute-fbank-feats --dither=0 ark:-"
    )
    assert_same(features(data_dir(speech, segments), num_mel_bins=23), expected, 2e-3)


@pytest.mark.usefixtures("kaldi_bin")
def test_kaldi_gets_audio_that_it_could_not_read_itself(features, sound):
    flac = sound("a.flac", NOISE, 22050, "PCM_24")
    data = data_dir({"a": flac, "b": f"cat '{sound('b.wav', subtype='ULAW')}' |"})
    assert_same(features(data, (1.0, 1.1), extractor="kaldi"), features(data, (1.0, 1.1)), 2e-3)


def test_copies_are_named_as_in_kaldi_and_the_recording_is_read_once(features, sound, folder):
    wav = {"r": f"echo >>'{folder}/reads'; cat '{sound('r.wav')}' |"}
    segments = {"a": Segment("r", 0, 0.5), "b": Segment("r", 0, 1.005)}
    found = features(data_dir(wav, segments), (0.9, 1.0, 1.1))
    frames = {"sp0.9-a": 54, "a": 48, "sp1.1-a": 43, "sp0.9-b": 109, "b": 98, "sp1.1-b": 89}
    assert {key: len(matrix) for key, matrix in found.items()} == frames
    assert (folder / "reads").read_text() == "\n"


def test_the_channel_is_the_segments_or_else_the_settings(features, sound):
    left, right = (compute(channel, FeatureSettings()) for channel in NOISE.T)
    segments = {"a": Segment("r", 0), "b": Segment("r", 0, None, 0)}
    data = data_dir({"r": sound("r.wav", NOISE)}, segments)
    assert_same(features(data, channel=1), {"a": right, "b": left}, 0)
    with pytest.raises(UserError, match=r"a at .*no channel 2"):
        features(data, channel=2)


def test_resampling_and_the_channel_are_each_noted_once(features, sound, caplog):
    caplog.set_level(logging.INFO)
    found = features(data_dir({key: sound(f"{key}.wav", NOISE, 8000) for key in "ab"}))
    assert found["b"].shape == (198, 40)
    assert caplog.messages == [
        "using channel 0 of 2-channel audio (first seen in a)",
        "resampling from 8000 Hz to 16000 Hz (first seen in a)",
    ]


@pytest.mark.parametrize("dither", [0, 1])
def test_features_do_not_depend_on_the_split_into_jobs(features, sound, dither):
    data = data_dir({"a": sound("a.wav"), "b": sound("b.wav", NOISE[:, 1])})
    together = features(data, dither=dither)
    assert_array_equal(features(data.subset(["b"]), dither=dither)["b"], together["b"])


def test_digital_silence_sits_at_the_floor_unless_dithered():
    silence = np.zeros(4000)
    assert_allclose(compute(silence, FeatureSettings()), -15.942385)
    dithered = compute(silence, FeatureSettings(dither=2, use_energy=True))
    assert dithered[:, 0].mean() == pytest.approx(np.log(400 * 2**2), abs=0.05)


def test_compression_is_applied(features, sound, folder):
    assert features(data_dir({"a": sound("a.wav")}), compression=1)["a"].shape == (98, 40)
    assert (folder / "feats.ark").read_bytes().startswith(b"a \0BCM ")


@pytest.mark.parametrize(("samples", "message"), [(None, "status 1"), (420, "too short")])
def test_a_bad_utterance_stops_the_job_unless_skipping_is_on(
    features, sound, folder, caplog, samples, message
):
    bad = sound("b.wav", NOISE[:samples, 0]) if samples else "false |"
    data = data_dir({"a": sound("a.wav"), "b": bad})
    with pytest.raises(UserError, match=f"(?s)^b at .*{message}.*skip_bad"):
        features(data, (1.0, 1.1))
    assert not list(folder.glob("feats*"))
    assert list(features(data, (1.0, 1.1), skipped=["b"], skip_bad=True)) == ["a", "sp1.1-a"]
    assert "skipped b" in caplog.text


@pytest.mark.parametrize("extractor", ["native", "kaldi"])
def test_forbidden_commands_neither_run_nor_count_as_skippable(
    features, folder, monkeypatch, request, extractor
):
    if extractor == "kaldi":
        request.getfixturevalue("kaldi_bin")
    monkeypatch.setenv("PYSPEECH_NO_PIPES", "1")
    with pytest.raises(UserError, match=r"^a at .*PYSPEECH_NO_PIPES"):
        features(data_dir({"a": f"touch '{folder}/ran' |"}), extractor=extractor, skip_bad=True)
    assert not list(folder.iterdir())


def test_data_without_audio_points_to_existing_features(features):
    with pytest.raises(UserError, match="--feats existing"):
        features(DataDir({"a": "speaker"}))


@pytest.mark.parametrize(("rates", "chosen"), [((44100, 8000), 8000), ((22050, 48000), 16000)])
def test_the_chosen_rate_is_the_lowest_up_to_16_khz(sound, rates, chosen):
    wav = {str(rate): sound(f"{rate}.wav", rate=rate) for rate in rates}
    assert choose_sample_rate(data_dir({**wav, "bad": "absent.wav"})) == chosen


def test_a_rate_chosen_late_is_checked_against_the_filterbank():
    settings = FeatureSettings(sample_rate=None, high_freq=7600)
    with pytest.raises(UserError, match="end by 4000 Hz"):
        compute(NOISE[:, 0], settings.model_copy(update={"sample_rate": 8000}))
