"""The settings that drive both feature extractors, and Kaldi's conf files as a source of them."""

import math
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, TypeAdapter, ValidationError, ValidationInfo, model_validator

from pyspeech.errors import UserError, suggest
from pyspeech.pretrained.architecture import RATE
from pyspeech.pretrained.sources import ModelName
from pyspeech.settings import Settings, find_input
from pyspeech.storage import textfile

PITCH_FEATURES = 3
"""The columns that `pitch` appends."""

_SHARED_OPTIONS = (
    *("sample_rate", "frame_length", "frame_shift", "snip_edges", "dither", "remove_dc_offset"),
    *("preemphasis_coefficient", "window_type", "blackman_coeff", "round_to_power_of_two"),
    *("num_mel_bins", "low_freq", "high_freq"),
    *("use_energy", "raw_energy", "energy_floor", "htk_compat"),
)
_CEPSTRAL_OPTIONS = (*_SHARED_OPTIONS, "num_ceps", "cepstral_lifter")
# The fields that are options of Kaldi's compute-KIND-feats.
KALDI_OPTIONS = {
    "fbank": (*_SHARED_OPTIONS, "use_log_fbank", "use_power"),
    "mfcc": _CEPSTRAL_OPTIONS,
    "plp": (*_CEPSTRAL_OPTIONS, "lpc_order", "compress_factor", "cepstral_scale"),
}
# Options that change nothing here: audio is always resampled, and VTLN never applied.
_IDLE_OPTIONS = ("--allow-downsample", "--allow-upsample", "--vtln-low", "--vtln-high")
# The options that the other kinds use.
_OWN_OPTIONS = {
    "pretrained": ("sample_rate", "frame_shift"),
    "waveform": ("sample_rate", "frame_shift", "frame_length"),
}
# Two of Kaldi's compression methods: its usual one, and 16 bits over the matrix's range.
_ONE_BYTE, _TWO_BYTES = 1, 3


def kaldi_option(field: str) -> str:
    """Spell a field as Kaldi's option."""
    return "--sample-frequency" if field == "sample_rate" else "--" + field.replace("_", "-")


class FeatureSettings(Settings):
    """How audio becomes features. Names and units are those of Kaldi's options."""

    extractor: Literal["native", "kaldi", "existing"] = "native"
    """Extract with pyspeech, extract with Kaldi's programs, or use an existing feats.scp."""
    kind: Literal["fbank", "mfcc", "plp", "pretrained", "waveform"] = "fbank"
    """Mel filterbank energies, their cepstra, PLP (Kaldi only), hidden states, or the samples."""
    source: ModelName | None = None
    """The model whose hidden states to take: a name on Hugging Face, or a folder (pretrained)."""
    layer: int | None = Field(None, ge=1)
    """The layer whose output to take, counting from 1; by default the last (pretrained)."""
    pitch: bool = False
    """Append Kaldi's three pitch features (Kaldi only)."""
    kaldi_conf: Path | None = Field(None, exclude=True)
    """A Kaldi file such as conf/mfcc.conf, which fills in the fields that are not given."""

    sample_rate: int | None = Field(16000, ge=1000, le=384000)
    """The rate in Hz to which all audio is resampled; null chooses it from the training audio."""
    channel: int = Field(0, ge=0)
    """The channel to take, counting from 0, where `segments` names none."""
    speeds: tuple[Annotated[float, Field(ge=0.5, le=2)], ...] = Field((1.0,), min_length=1)
    """Speed perturbation: each training utterance is copied at each of these speeds."""
    skip_bad: bool = False
    """Leave out, with a warning, utterances whose audio is unreadable or too short."""
    max_skipped_share: float = Field(0.25, ge=0, le=1)
    """Stage 1 fails if `skip_bad` leaves out more than this fraction of a set."""
    compression: int | None = Field(None, ge=1, le=7)
    """Kaldi's lossy compression method for the archives; 1 is its usual one."""

    frame_length: float = Field(25.0, gt=0, le=1000)
    """The window's length in milliseconds."""
    frame_shift: float = Field(10.0, gt=0)
    """The step between windows in milliseconds."""
    snip_edges: bool = True
    """Keep only windows that fit in the audio, rather than reflecting it at its ends."""
    dither: float = Field(0.0, ge=0)
    """The standard deviation of noise added to each window, on the 16-bit scale."""
    remove_dc_offset: bool = True
    """Subtract each window's mean."""
    preemphasis_coefficient: float = Field(0.97, ge=0, le=1)
    """The pre-emphasis coefficient."""
    window_type: Literal["povey", "hamming", "hanning", "sine", "blackman", "rectangular"] = "povey"
    """The window's shape."""
    blackman_coeff: float = 0.42
    """The constant term of the Blackman window."""
    round_to_power_of_two: bool = True
    """Pad each window with zeros to a power of two."""

    num_mel_bins: int = Field(40, ge=3)
    """The number of triangular filters."""
    low_freq: float = Field(20.0, ge=0)
    """The filterbank's lower edge in Hz."""
    high_freq: float = 0.0
    """The filterbank's upper edge in Hz; zero or less counts from the Nyquist frequency."""
    use_power: bool = True
    """Filter the power spectrum rather than the magnitude (fbank)."""
    use_log_fbank: bool = True
    """Take the logarithm of the filters' outputs (fbank)."""
    mel_floor: float = Field(0.0, ge=0)
    """The floor on each filter's output, before the logarithm; sherpa-onnx's is 128 (fbank)."""

    use_energy: bool = False
    """Add the log energy to a filterbank, or put it in place of the zeroth cepstrum."""
    raw_energy: bool = True
    """Measure the energy before pre-emphasis and windowing."""
    energy_floor: float = Field(0.0, ge=0)
    """The floor on the energy, before the logarithm."""
    htk_compat: bool = False
    """Put the energy or the zeroth cepstrum last, as HTK does."""

    num_ceps: int = Field(13, ge=1)
    """The number of cepstra, counting the zeroth (mfcc, plp)."""
    cepstral_lifter: float = Field(22.0, ge=0)
    """The cepstral liftering coefficient; 0 turns liftering off (mfcc, plp)."""
    lpc_order: int = Field(12, ge=1)
    """The order of linear prediction (plp)."""
    compress_factor: float = Field(0.33333, gt=0)
    """The exponent from intensity to loudness (plp)."""
    cepstral_scale: float = 1.0
    """A factor on all cepstra (plp)."""

    def fingerprint(self) -> dict[str, Any]:
        """The settings that shape the features. Defaults are left out, so new ones change none."""
        return self.model_dump(mode="json", exclude_defaults=True, exclude={"max_skipped_share"})

    @property
    def is_spectral(self) -> bool:
        """Whether these are filterbanks or cepstra, in which a frame's level can be read."""
        return self.kind in KALDI_OPTIONS

    @property
    def model_source(self) -> str | None:
        """The pretrained model that computes these features, if one does."""
        return None if self.extractor == "existing" else self.source

    @property
    def rate(self) -> int:
        """The sample rate, once it has been chosen."""
        if self.sample_rate is None:
            raise ValueError("sample_rate must be filled in before features are computed")
        return self.sample_rate

    @property
    def window_samples(self) -> int:
        return self._samples_in(self.frame_length)

    @property
    def shift_samples(self) -> int:
        return self._samples_in(self.frame_shift)

    def _samples_in(self, milliseconds: float) -> int:
        samples = self.rate * 0.001 * milliseconds
        return round(samples) if self.kind == "waveform" else int(samples)  # Kaldi rounds down.

    @property
    def fft_size(self) -> int:
        size = self.window_samples
        return 1 << (size - 1).bit_length() if self.round_to_power_of_two else size

    @property
    def band(self) -> tuple[float, float]:
        """The filterbank's edges in Hz."""
        return self.low_freq, self.high_freq + (self.rate / 2 if self.high_freq <= 0 else 0)

    def count_frames(self, samples: int) -> int:
        """Count the frames in a given number of samples."""
        if self.snip_edges:
            return max(0, 1 + (samples - self.window_samples) // self.shift_samples)
        return (samples + self.shift_samples // 2) // self.shift_samples

    def sample_rate_conflict(self) -> str | None:
        """Say which setting conflicts with the sample rate, which may be chosen late."""
        if not self.is_spectral:
            return None
        low, high = self.band
        if not low < high <= self.rate / 2:
            return (
                f"low_freq and high_freq give the band {low:g} to {high:g} Hz; it must rise, and "
                f"end by {self.rate / 2:g} Hz, half the sample rate"
            )
        if self.window_samples < 2 or self.shift_samples < 1:
            return "frame_length and frame_shift are too short; they are in milliseconds"
        if self.fft_size % 2:
            return f"a window of {self.fft_size} samples is odd; set round_to_power_of_two"
        if self.num_mel_bins > self.fft_size // 2:
            return (
                f"num_mel_bins {self.num_mel_bins} exceeds the {self.fft_size // 2} frequencies "
                "in a window; use fewer, or a greater frame_length"
            )
        return None

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if self.extractor == "native" and (self.pitch or self.kind == "plp"):
            wanted = "pitch" if self.pitch else "PLP"
            raise ValueError(f"only Kaldi computes {wanted}; use --feats kaldi")
        if self.kind == "mfcc" and self.num_ceps > self.num_mel_bins:
            raise ValueError(f"num_ceps {self.num_ceps} exceeds num_mel_bins {self.num_mel_bins}")
        if self.kind == "plp" and self.num_ceps > self.lpc_order + 1:
            raise ValueError(f"num_ceps {self.num_ceps} exceeds lpc_order {self.lpc_order} + 1")
        if self.kind == "plp" and self.cepstral_lifter % 1:
            raise ValueError("cepstral_lifter must be a whole number for PLP")
        if not self.is_spectral:
            self._check_without_spectrum()
        used = (KALDI_OPTIONS | _OWN_OPTIONS)[self.kind]
        self.refuse_unless(self.kind == "pretrained", "the kind pretrained", "source", "layer")
        for kind, options in KALDI_OPTIONS.items():
            foreign = (name for name in options if name not in used)
            self.refuse_unless(kind == self.kind, f"the kind {kind}", *foreign)
        is_ours = self.kind == "fbank" and self.use_log_fbank and self.extractor != "kaldi"
        self.refuse_unless(is_ours, "log filterbanks from --feats native", "mel_floor")
        if len(set(self.speeds)) < len(self.speeds):
            raise ValueError(f"speeds {list(self.speeds)} holds a speed twice")
        if self.sample_rate and (conflict := self.sample_rate_conflict()):
            raise ValueError(conflict)
        return self

    def _check_without_spectrum(self) -> None:
        if self.extractor == "kaldi":
            raise ValueError(f"Kaldi does not compute the kind {self.kind}; use --feats native")
        if self.sample_rate is None:
            raise ValueError(f"the kind {self.kind} needs the model's sample_rate, such as 16000")
        if self.kind == "waveform":
            samples = self.rate * self.frame_shift / 1000
            if self.frame_length != self.frame_shift or not math.isclose(samples, round(samples)):
                raise ValueError(
                    "a waveform's frames do not overlap: leave out frame_length, and make "
                    "frame_shift a whole number of samples"
                )
        elif not self.source:
            raise ValueError("the kind pretrained needs a source, such as openai/whisper-tiny")
        elif self.sample_rate != RATE or self.frame_shift not in (10, 20):
            raise ValueError(
                f"the kind pretrained needs sample_rate {RATE}, and frame_shift 20, or else 10, "
                "which repeats each state"
            )

    @model_validator(mode="before")
    @classmethod
    def _fill_in_defaults_of_kind(cls, given: Any) -> Any:
        kind = given.get("kind") if isinstance(given, dict) else None
        if kind == "pretrained":
            return {"frame_shift": 20.0, "compression": _ONE_BYTE, **given}
        if kind != "waveform":
            return given
        rate = given.get("sample_rate", cls.model_fields["sample_rate"].default)
        sample = 1000 / rate if isinstance(rate, int | float) and rate > 0 else 1.0
        shift = given.get("frame_shift", sample)
        return {"frame_length": shift, "frame_shift": shift, "compression": _TWO_BYTES, **given}

    @model_validator(mode="before")
    @classmethod
    def _fold_in_kaldi_conf(cls, given: Any, info: ValidationInfo) -> Any:
        if not isinstance(given, dict) or not isinstance(given.get("kaldi_conf"), str | Path):
            return given
        path = Path(given["kaldi_conf"])
        path = find_input(path, info.context["caller"]) if info.context else path
        named = next((name for name in KALDI_OPTIONS if name in path.name.lower()), None)
        kind = named or (given["kind"] if str(given.get("kind")) in KALDI_OPTIONS else "fbank")
        try:
            fields = {"kind": kind, **_read_kaldi_conf(path, kind)}
        except UserError as error:
            raise ValueError(str(error)) from None
        for name, value in fields.items():
            if given.get(name) not in (None, value):
                raise ValueError(
                    f"{path} gives {name} {value}, but the settings give {given[name]}; drop one, "
                    "or replace the whole group by --set 'features={kaldi_conf: FILE}'"
                )
        kaldi_defaults = {"num_mel_bins": 23, "use_energy": kind != "fbank"}
        return {**kaldi_defaults, **given, **fields, "kaldi_conf": None}


def _read_kaldi_conf(path: Path, kind: str) -> dict[str, object]:
    """Give the fields that a conf file sets."""
    known = {kaldi_option(field): field for field in (*KALDI_OPTIONS[kind], "channel")}
    fields: dict[str, object] = {}
    for number, line in textfile.read_lines(path):
        option, equals, value = (part.strip() for part in line.partition("#")[0].partition("="))
        option = option.lower().replace("_", "-")
        if not option or option in _IDLE_OPTIONS or (option, value) == ("--channel", "-1"):
            continue
        if option not in known:
            raise UserError(
                f"{path}, line {number}: {kind} features have no option {option}; "
                f"{suggest(option, known)}"
            )
        field = FeatureSettings.model_fields[known[option]]
        try:
            adapter: TypeAdapter[object] = TypeAdapter(field.rebuild_annotation())
            bare_flag = not equals and field.annotation is bool
            fields[known[option]] = adapter.validate_python(bare_flag or value)
        except ValidationError as error:
            reason = error.errors()[0]["msg"].lower()
            raise UserError(f"{path}, line {number}: {option}={value}: {reason}") from None
    return fields
