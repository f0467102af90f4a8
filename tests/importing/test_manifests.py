import gzip
import json
from pathlib import Path

import pytest

from pyspeech.kaldi.datadir import Segment


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def recording(name, kind="file", **more):
    source = {"type": kind, "channels": [0], "source": f"{name}.wav"}
    return {"id": name, "sources": [source], "sampling_rate": 8000, "duration": 2, **more}


def supervision(name, of, start, duration):
    times = {"start": start, "duration": duration, "channel": 0}
    return {"id": name, "recording_id": of, **times, "text": "Hi!", "speaker": "s"}


@pytest.fixture(autouse=True)
def _audio(write, _in_scratch_folder):
    write({"m/a.wav": 2, "m/b.wav": 2})


@pytest.mark.parametrize(
    "save",
    [
        lambda records: lines(*records),
        lambda records: lines(*records).replace("\n", "\r\n\r\n").encode("utf-16"),
        lambda records: json.dumps(records, indent=2),
    ],
)
def test_nemo_durations_cut_only_in_a_manifest_that_has_offsets(write, imported, save):
    whole = {"audio_filepath": "a.wav", "duration": 1.7, "text": "One.", "speaker": 7}
    part = {"audio_filepath": "b.wav", "offset": 0.5, "duration": 1, "text": "2", "speaker": 7.0}
    write({"m/whole.json": save([whole]), "m/both.json": save([whole, part])})
    assert imported("m/whole.json").segments is None
    data = imported("m/both.json", "--language", "en")
    assert data.segments == {
        "7-a-00000000-00001700": Segment("a", 0, 1.7),
        "7-b-00000500-00001500": Segment("b", 0.5, 1.5),
    }
    assert list(data.text.values()) == ["one", "two"]


def test_a_hugging_face_folder_keeps_its_sets(write, imported):
    write({"h/data/train/1.wav": 1, "h/data/test/1.wav": 1})
    write({"h/data/train/metadata.csv": "file_name,transcription\n1.wav,One\n"})
    write({"h/data/test/metadata.jsonl": lines({"audio": {"path": "1.wav"}, "sentence": "Two"})})
    assert imported("h", part="train").text == {"train-1": "one"}
    assert imported("h", part="test").text == {"test-1": "two"}


@pytest.mark.parametrize("source", ["m", "m/x_recordings.jsonl.gz", "m/x_supervisions.jsonl.gz"])
def test_lhotse_supervisions_find_their_recordings(write, imported, source):
    recordings = lines(recording("a"), recording("b"))
    supervisions = lines(supervision("u", "a", 0, 2), supervision("v", "b", 0, 1.995))
    write({"m/x_recordings.jsonl.gz": gzip.compress(recordings.encode())})
    write({"m/x_supervisions.jsonl.gz": gzip.compress(supervisions.encode())})
    data = imported(source)
    assert data.segments is None
    assert data.wav == {
        "s-u": str(Path("m/a.wav").resolve()),
        "s-v": str(Path("m/b.wav").resolve()),
    }


def test_lhotse_cuts_shift_their_supervisions_and_run_no_command(write, imported):
    def cut(name, audio):
        within = [supervision(name, audio["id"], 0.25, 0.5)]
        return {"type": "MonoCut", "start": 1, "supervisions": within, "recording": audio}

    command = recording("touch made; cat b", "command")
    faster = recording("b", transforms=[{"name": "Speed"}])
    cuts = [cut("u", recording("a")), cut("v", command), cut("w", faster), {"type": "MixedCut"}]
    write({"m/cuts.jsonl": lines(*cuts, cut("x", recording("b", "url")))})
    data = imported("m/cuts.jsonl")
    assert data.segments == {"s-u": Segment("a", 1.25, 1.75), "s-v": Segment("v", 1.25, 1.75)}
    assert data.wav["v"] == "touch made; cat b.wav |" and not Path("made").exists()
    assert len(Path("out0/left_out.txt").read_text().splitlines()) == 3


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("x.json", lines({"audio": "a.wav"}) + '{"audio": "b.wav",\n', "line 2: not valid JSON"),
        ("x.json", "[1]", "item 1: expected a JSON object"),
        ("x.json", "[" * 100_000, "too deeply nested"),
        ("x.json", lines({"audio": "a.wav", "text": ["a"]}), "several values"),
        ("x.json", lines({"audio": "a.wav", "text": "\ud83d"}), "no utterances"),
        ("supervisions.jsonl", lines(supervision("u", "a", 0, 1)), "need their recordings"),
        ("cuts.jsonl", lines({"type": "MonoCut", "start": "x"}), "line 1: not as Lhotse"),
        ("x.xlsx", "PK", "save its sheet as `CSV UTF-8`"),
        ("x.parquet", "PAR1", "metadata.csv"),
    ],
    ids=range(9),
)
def test_a_bad_manifest_is_refused_with_the_cause(write, refused, name, content, cause):
    write({f"m/{name}": content})
    assert cause in refused(f"m/{name}")
