import subprocess
import sys

import pytest
from pydantic import ValidationError

from pyspeech.features.settings import FeatureSettings


def test_importing_the_settings_does_not_load_numpy():
    code = "import sys, pyspeech.features.settings; print('numpy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code]) == b"False\n"


def test_a_conf_file_fills_in_what_is_not_given_and_is_not_needed_again(tmp_path):
    conf = tmp_path / "mfcc_hires.conf"
    lines = ["# 8 kHz", "--sample-frequency=8000.0  # Hz", "--num_ceps=20", "--high-freq=-200"]
    lines += ["--htk-compat", "--snip-edges=F", "--allow-downsample=true", "--channel=-1"]
    conf.write_text("\r\n".join(lines), "utf-8-sig")
    settings = FeatureSettings(kaldi_conf=str(conf), low_freq=40, sample_rate=None)
    assert settings == FeatureSettings(
        kind="mfcc",
        sample_rate=8000,
        num_ceps=20,
        low_freq=40,
        high_freq=-200,
        htk_compat=True,
        snip_edges=False,
        num_mel_bins=23,
        use_energy=True,
        dither=0,
    )
    conf.unlink()
    assert FeatureSettings(**settings.model_dump(mode="json")) == settings


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--num-mel-bin=40", "line 2: .* did you mean --num-mel-bins"),
        ("--num-ceps=13", "line 2: fbank features have no option --num-ceps"),
        ("--dither=some", "line 2: --dither=some"),
        ("--dither", "line 2: --dither="),
        ("--num-mel-bins=2", "line 2: --num-mel-bins=2"),
        ("--window-type=hann", "line 2: .*hanning"),
    ],
)
def test_a_faulty_conf_file_is_named_by_line(tmp_path, line, message):
    (tmp_path / "fbank.conf").write_text(f"\n{line}\n")
    with pytest.raises(ValidationError, match=message):
        FeatureSettings(kaldi_conf=tmp_path / "fbank.conf")


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"kind": "plp"}, "only Kaldi computes PLP"),
        ({"pitch": True}, "only Kaldi computes pitch"),
        ({"kind": "mfcc", "num_ceps": 41}, "exceeds num_mel_bins"),
        ({"kind": "plp", "extractor": "kaldi", "num_ceps": 14}, "exceeds lpc_order"),
        ({"high_freq": 9000}, "end by 8000 Hz"),
        ({"num_mel_bins": 300}, "exceeds the 256 frequencies"),
        ({"frame_shift": 0.01}, "milliseconds"),
        ({"speeds": [1, 1.0]}, "twice"),
        ({"speeds": [0]}, "greater than"),
        ({"kaldi_conf": "absent.conf"}, "absent.conf: No such file"),
    ],
)
def test_settings_that_cannot_work_are_refused(fields, message):
    with pytest.raises(ValidationError, match=message):
        FeatureSettings(**fields)


@pytest.mark.parametrize("given", [{"kind": "fbank"}, {"num_mel_bins": 40}])
def test_a_conf_file_is_found_from_the_caller_and_may_not_be_contradicted(tmp_path, given):
    (tmp_path / "mfcc.conf").write_text("--num-mel-bins=30")
    with pytest.raises(ValidationError, match="but the settings give"):
        values = {"kaldi_conf": "mfcc.conf", **given}
        FeatureSettings.model_validate(values, context={"caller": tmp_path})
