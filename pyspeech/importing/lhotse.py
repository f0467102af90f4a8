"""Lhotse's manifests: cuts, or recordings with their supervisions."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from pyspeech.errors import UserError
from pyspeech.importing.audio_paths import NO_SUCH_FILE, AudioFinder
from pyspeech.importing.entries import Entry, LeftOut
from pyspeech.importing.manifests import Record, read_records
from pyspeech.importing.settings import ImportSettings

_PARTNER = {"recordings": "supervisions", "supervisions": "recordings"}


class _Object(BaseModel):
    """One of Lhotse's objects, with only the fields that are used."""

    model_config = ConfigDict(allow_inf_nan=False, coerce_numbers_to_str=True)

    @classmethod
    def parse(cls, origin: str, record: Mapping[str, Any]) -> Self:
        try:
            return cls.model_validate(record)
        except ValidationError as error:
            fault = error.errors()[0]
            name = ".".join(map(str, fault["loc"]))
            raise UserError(f"{origin}: not as Lhotse writes it; {name}: {fault['msg']}") from None


class _Source(_Object):
    type: str
    channels: list[int]
    source: str


class _Recording(_Object):
    id: str
    sources: list[_Source]
    transforms: list[dict[str, Any]] | None = None


class _Supervision(_Object):
    id: str
    recording_id: str
    start: float
    duration: float
    channel: int | list[int] = 0
    text: str | None = None
    speaker: str | None = None


class _Cut(_Object):
    start: float = 0.0
    supervisions: list[_Supervision] = Field(default_factory=list)
    recording: _Recording | None = None


def kind_of(record: Mapping[str, Any]) -> str | None:
    """`cuts`, `recordings` or `supervisions`, if this is an object of Lhotse's."""
    if str(record.get("type")).endswith("Cut") or "supervisions" in record:
        return "cuts"
    if "sources" in record and "sampling_rate" in record:
        return "recordings"
    is_supervision = {"recording_id", "start", "duration", "channel"} <= record.keys()
    return "supervisions" if is_supervision else None


def read_manifest(
    path: Path, records: Sequence[Record], settings: ImportSettings, left_out: LeftOut
) -> Iterator[Entry]:
    kind = kind_of(records[0][1])
    assert kind
    if kind == "cuts":
        found = _of_cuts(records, left_out)
    else:
        partner = path.with_name(path.name.replace(kind, _PARTNER[kind]))
        if partner == path or not partner.is_file():
            raise UserError(
                f"{path}: Lhotse's {kind} need their {_PARTNER[kind]} in the same folder; name the "
                "two files alike, as recordings_train.jsonl.gz and supervisions_train.jsonl.gz"
            )
        both = {kind: records, _PARTNER[kind]: read_records(partner, settings.read(partner))}
        found = _of_supervisions(both["recordings"], both["supervisions"], left_out)
    finder = AudioFinder(path.parent, settings.audio_dir)
    for origin, recording, supervision, offset in found:
        if entry := _entry(origin, recording, supervision, offset, finder, left_out):
            yield entry


_Found = Iterator[tuple[str, _Recording, _Supervision, float]]
"""Each supervision with its origin, its recording, and the time from which its start counts."""


def _of_cuts(records: Sequence[Record], left_out: LeftOut) -> _Found:
    for origin, record in records:
        cut = _Cut.parse(origin, record)
        if not cut.recording:
            left_out.add("no recording of its own, as in a mixed or padded cut", origin)
        elif not cut.supervisions:
            left_out.add("no supervision", origin)
        else:
            for supervision in cut.supervisions:
                yield origin, cut.recording, supervision, cut.start


def _of_supervisions(
    recordings: Sequence[Record], supervisions: Sequence[Record], left_out: LeftOut
) -> _Found:
    parsed = (_Recording.parse(origin, record) for origin, record in recordings)
    by_id = {recording.id: recording for recording in parsed}
    for origin, record in supervisions:
        supervision = _Supervision.parse(origin, record)
        if recording := by_id.get(supervision.recording_id):
            yield origin, recording, supervision, 0.0
        else:
            left_out.add("no such recording", origin, supervision.recording_id)


def _entry(
    origin: str,
    recording: _Recording,
    supervision: _Supervision,
    offset: float,
    finder: AudioFinder,
    left_out: LeftOut,
) -> Entry | None:
    channels = supervision.channel
    channel = channels if isinstance(channels, int) else min(channels, default=0)
    source = next((each for each in recording.sources if channel in each.channels), None)
    if any(each.get("name") != "Resample" for each in recording.transforms or ()):
        left_out.add("augmented audio, which exists only in Lhotse", origin)
    elif source is None:
        left_out.add("a channel that its recording lacks", origin, str(channel))
    elif source.type not in ("file", "command"):
        left_out.add("audio that is not in a file", origin, source.type)
    elif not (audio := source.source if source.type == "command" else finder.find(source.source)):
        left_out.add(NO_SUCH_FILE, origin, source.source)
    else:
        start = offset + supervision.start
        return Entry(
            origin,
            audio,
            supervision.text,
            supervision.speaker,
            supervision.id,
            start,
            start + supervision.duration,
            source.channels.index(channel) if len(source.channels) > 1 else None,
            is_command=source.type == "command",
        )
    return None
