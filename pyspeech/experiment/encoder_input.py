"""The `features`, `input` and `augment` settings that go with an encoder of audio."""

from collections.abc import Mapping
from typing import Any

from pyspeech.pretrained.architecture import RATE

# With frames of 10 ms, batch sizes, crops and limits of length mean what they do for filterbanks.
_NEEDED: dict[str, dict[str, Any]] = {
    "features": {"kind": "waveform", "frame_shift": 10, "sample_rate": RATE},
    "input": {"cmvn": "corpus", "deltas": 0, "splice": 0, "stack": 1, "skip": 1},
    "augment": {"frequency_masks": 0, "max_warp_bins": 0, "colouring": 0},
}


def with_defaults(values: Any) -> Any:
    """Fill in what `model.name: pretrained` needs. Validation will name whatever is malformed."""
    model = values.get("model") if isinstance(values, Mapping) else None
    if not (isinstance(model, Mapping) and model.get("name") == "pretrained"):
        return values
    filled = dict(values)
    for group, needed in _NEEDED.items():
        if isinstance(given := values.get(group) or {}, Mapping):
            for name, value in needed.items():
                _require(f"{group}.{name}", given.get(name, value), value)
            filled[group] = {**needed, **given}
    return filled


def _require(name: str, given: object, needed: object) -> None:
    if given != needed:
        group = name.partition(".")[0]
        raise ValueError(
            f"a pretrained encoder takes audio, so {name} must be {needed}, not {given}. Leave out "
            f"the settings for filterbanks, or drop the group with --set '{group}={{}}'"
        )
