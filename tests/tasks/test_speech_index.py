from types import SimpleNamespace

import numpy as np
import pytest

from pyspeech.data.crops import crop
from pyspeech.experiment.layout import Experiment
from pyspeech.experiment.system import Job
from pyspeech.kaldi.archive import ArchiveWriter
from pyspeech.kaldi.tables import write_table
from pyspeech.tasks.speaker import speech_index
from pyspeech.tasks.speaker.settings import SpeakerConfig
from pyspeech.tasks.speaker.speech import SpeechSet
from pyspeech.tasks.speaker.speech_index import SpeechIndex
from pyspeech.tasks.speaker.system import SpeakerSystem

LENGTHS = {"a": 300, "b": 9, "c": 64, "d": 41, "e": 120}


def write_features(folder, **options):
    """Cepstra with pauses. One utterance has digital silence, and one holds nothing else."""
    folder.mkdir(parents=True, exist_ok=True)
    random = np.random.default_rng(0)
    with ArchiveWriter(folder / "feats.ark", folder / "feats.scp", **options) as writer:
        for name, length in LENGTHS.items():
            matrix = random.normal(20, 2, (length, 6)).astype(np.float32)
            matrix[np.arange(length) // 15 % 3 == 1, 0] = 1
            matrix[: {"a": 20, "d": length}.get(name, 0), 0] = -15
            writer.write(name, matrix)
    write_table(folder / "utt2num_frames", LENGTHS)
    write_table(folder / "utt2spk", {name: ord(name) % 2 for name in LENGTHS})
    (folder / "cmvn.scp").touch()


def configured(**settings):
    values = {"task": "speaker", "features": {"kind": "mfcc"}, "vad": {}}
    return SpeakerConfig.model_validate(values | settings)


@pytest.mark.parametrize(
    ("storage", "settings"),
    [
        ({"compression": 1}, {}),
        ({"text": True}, {"vad": None, "input": {"cmvn": "corpus"}}),
        ({}, {"input": {"cmvn": "utterance", "deltas": 2, "splice": 1, "stack": 2, "skip": 3}}),
    ],
)
def test_a_crop_is_the_same_with_the_index_as_from_the_whole_utterance(tmp_path, storage, settings):
    write_features(tmp_path, **storage)
    config, path = configured(**settings), tmp_path / "speech.index"
    speech = SpeechSet(tmp_path, config)
    for number in (1, 2, 3):
        speech_index.write_part(path, Job(number, 3), speech, config)
    speech_index.join_parts(path, 3, speech)
    index = SpeechIndex(path, speech)
    for item, name in enumerate(LENGTHS):
        whole = speech.read(name)
        for seed in (0, 1, 7, abs(len(whole) - 12), 2**61):
            np.testing.assert_array_equal(index.read_crop(item, 12, seed), crop(whole, 12, seed))


def test_the_index_is_made_once_and_again_if_it_is_damaged_or_the_vad_changes(
    tmp_path, monkeypatch
):
    submitted = []

    def submit(work, jobs):
        submitted.append(jobs)
        for number in range(1, jobs + 1):
            work(Job(number, jobs))

    def prepare(**settings):
        system = SpeakerSystem(Experiment(tmp_path / "exp", configured(**settings), tmp_path))
        system.targets.mkdir(parents=True, exist_ok=True)
        for name in system.experiment.sets:
            write_features(system.experiment.features / name)
        system.prepare_inference(SimpleNamespace(jobs=2, submit=submit))
        return list(system.targets.iterdir())

    monkeypatch.setattr(SpeakerSystem, "_protocol", lambda *_: None)
    [path] = prepare()
    whole = path.read_bytes()
    assert (prepare(), submitted) == ([path], [2])
    for size in (0, 10, len(whole) - 1):
        path.write_bytes(whole[:size])
        prepare()
        assert path.read_bytes() == whole
    assert len(prepare(vad={"energy_threshold": 9})) == 2
