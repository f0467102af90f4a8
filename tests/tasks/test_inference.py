"""Every task's path through inference, with a data folder that is not called `data`."""

import shutil
import subprocess
import sys
from contextlib import chdir
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
import torch

import tones
from inline import run_inline
from pyspeech.api.models import Aligner, Detector, Transcriber
from pyspeech.api.tasks import EncoderSettings, FeatureSet
from pyspeech.api.training import Encoder
from pyspeech.cli import main
from pyspeech.errors import UserError
from pyspeech.experiment.registry import find_system, open_experiment
from pyspeech.experiment.system import Job
from pyspeech.inference import runner
from pyspeech.inference.torch_session import TorchSession
from pyspeech.kaldi.archive import read_scp
from pyspeech.kaldi.datadir import DataDir
from pyspeech.kaldi.tables import read_table, read_transcripts
from pyspeech.tasks.base.ctc.model import CtcModel
from pyspeech.tasks.speaker.model import SpeakerModel
from recipes import results

DATA, AUDIO = Path("elsewhere"), "corpus/my audio/test0.flac"
SHARED = """
features: {num_mel_bins: 12, sample_rate: 8000, window_type: rectangular}
schedule: {name: constant, max_iterations: 1}
"""
CTC = """
model: {name: tdnn, width: 24, subsampling: 4, contexts: [[-2, 0, 2], [-1, 0, 1]]}
train: {optimizer: adam, learning_rate: 1e-2, batch_size: 300, passes: 6}
"""
TASKS = {
    "hybrid": """
targets: {states_per_phone: 1, flat_start: {rounds: 1, tied_rounds: 1, steps: 30, width: 16}}
chunks: {length: 16}
model: {name: blstm, layers: 1, width: 8, subsampling: 2}
train: {optimizer: adam, learning_rate: 2e-2, batch_size: 4}
decode: {ngram_order: 1, acoustic_scales: [0.5, 1], write_log_likelihoods: true}
""",
    "graph": CTC + "task: asr\ntokens: {kind: phones}\ndecode: {search: graph, ngram_order: 1}",
    "joint": CTC
    + """
task: asr
tokens: {kind: words}
decoder: {name: recurrent, width: 8}
loss: {ctc_weight: 0.5}
decode: {search: beam, hypotheses: 2, ctc_weights: [0.5]}
""",
    "events": CTC + "task: events\nevents: {classes: [grave, aigu]}",
    "speaker": """
task: speaker
model: {width: 8, last_width: 8}
embedding_size: 4
input_statistics: 1
crops: {shortest: 20, longest: 30}
train: {steps: 2, batch_size: 4}
""",
    "tts": """
task: tts
tokens: {kind: phones}
model: {name: transformer, width: 8, inner_width: 8, heads: 1}
train: {steps: 1}
decode: {max_frames_per_token: 2, griffin_lim_iterations: 1}
""",
}


@pytest.fixture(scope="module")
def recipe(tmp_path_factory):
    """Segments give the utterances different lengths, so that batches have padding."""
    folder = tmp_path_factory.mktemp("inference")
    tones.write_recipe_data(folder, train=4, dev=2, test=2)
    (folder / "data").rename(folder / DATA)
    for name in ("dev", "test"):
        keys = read_table(folder / DATA / name / "utt2spk")
        rows = (f"{key} {key} 0 {1.2 - 0.013 * n:.3f}\n" for n, key in enumerate(keys))
        (folder / DATA / name / "segments").write_text("".join(rows))
    for name, conf in TASKS.items():
        run_inline(folder, name, SHARED + conf, jobs=2, data=DATA)
    return folder


@pytest.fixture(autouse=True)
def in_recipe(recipe):
    with chdir(recipe):
        yield


@pytest.fixture
def batches(monkeypatch):
    """The lengths in each batch that goes through a network."""
    seen, call = [], TorchSession.__call__

    def spy(session, inputs, lengths):
        seen.append(lengths.tolist())
        return call(session, inputs, lengths)

    monkeypatch.setattr(TorchSession, "__call__", spy)
    return seen


@pytest.fixture
def alone_and_batched(monkeypatch, batches):
    def both(work):
        found = []
        for budget in (0, 100_000):
            batches.clear()
            monkeypatch.setattr(runner, "CPU_BATCH_FRAMES", budget)
            found.append(work())
            assert (max(map(len, batches)) > 1) == bool(budget)
        return found

    return both


def system_of(name):
    experiment = open_experiment(Path("exp", name), DATA)
    return find_system(experiment.config.task)(experiment)


@pytest.mark.parametrize("name", TASKS)
def test_a_task_uses_only_its_experiments_data_folder(name):
    assert list(results(Path("exp", name))) == ["dev", "test"]
    assert not Path("data").exists()


@pytest.mark.parametrize("name", ["hybrid", "graph", "joint"])
def test_hypotheses_are_the_same_at_any_batch_size(name, alone_and_batched):
    system = system_of(name)
    grid = system.config.decode.grid()
    found = alone_and_batched(lambda: system.recognise("dev", Job(1, 1), grid))
    alone, batched = ([each for table in side for each in table.values()] for side in found)
    assert any(each.symbols for each in alone)
    for first, second in zip(alone, batched, strict=True):
        assert first.symbols == second.symbols
        assert first.acoustic_score == pytest.approx(second.acoustic_score, abs=1e-3)
        assert first.language_score == pytest.approx(second.language_score, abs=1e-3)


@pytest.mark.parametrize("kind", [Transcriber, Aligner])
@pytest.mark.parametrize("name", ["hybrid", "graph"])
def test_words_and_times_are_the_same_at_any_batch_size(kind, name, alone_and_batched, batches):
    alone, batched = alone_and_batched(lambda: list(kind(f"exp/{name}").directory(DATA / "test")))
    assert alone == batched and any(each.words for each in alone)
    assert sum(map(len, batches)) == len(alone)  # The times need no second pass.


def test_events_are_the_same_at_any_batch_size(alone_and_batched):
    files = list(map(Path, DataDir.read(DATA / "test").wav.values()))
    found = alone_and_batched(lambda: list(Detector("exp/events").files(files)))
    alone, batched = ([event for events in side for event in events] for side in found)
    assert alone and [(e.word, e.start, e.end) for e in alone] == [
        (e.word, e.start, e.end) for e in batched
    ]
    assert [e.confidence for e in alone] == pytest.approx([e.confidence for e in batched], abs=1e-5)


def test_embeddings_have_the_same_bits_alone_as_in_stage_4_and_batches_only_round(
    alone_and_batched,
):
    system, stored = system_of("speaker"), dict(read_scp(Path("exp/speaker/test/embeddings.scp")))
    model = SpeakerModel.load(Path("exp/speaker/final/model.pt"), system.config)
    inputs = [(key, system._speech("test").read(key)) for key in stored]
    alone, batched = alone_and_batched(lambda: dict(model.runner().run(inputs)))
    for key, vector in stored.items():
        assert alone[key]["embedding"][0].tobytes() == vector.tobytes()
        np.testing.assert_allclose(batched[key]["embedding"][0], vector, atol=1e-4)


def test_scores_are_computed_once_for_all_weights_and_the_archive(batches):
    system = system_of("hybrid")
    assert len(system.recognise("dev", Job(1, 1), system.config.decode.grid())) == 6
    frames = FeatureSet(system.experiment.features / "dev", system.config.input).frames
    assert sorted(n for batch in batches for n in batch) == sorted(frames.values())
    written = read_scp(Path("exp/hybrid/dev/loglikes.1.scp"))
    assert [(key, len(scores)) for key, scores in written] == list(frames.items())


@pytest.mark.parametrize(
    ("name", "choice", "sizes"),
    [("graph", "search.json", [8, 8]), ("speaker", "verifier.json", [16, 1, 8, 1])],
)
def test_dev_decides_before_the_test_set_is_run_and_no_job_is_idle(name, choice, sizes, tmp_path):
    shutil.copytree(f"exp/{name}/final", f"exp/{tmp_path.name}/final")
    shutil.copy(f"exp/{name}/config.yaml", f"exp/{tmp_path.name}")
    system, asked = system_of(tmp_path.name), []
    folder = system.experiment.folder
    (folder / "final" / choice).unlink()
    for each in system.inferred_sets:
        (folder / each).mkdir()

    def submit(work, jobs=1, gpu=False):
        asked.append(jobs)
        for number in range(1, jobs + 1):
            work(Job(number, jobs))

    queue = Mock(jobs=50, submit=submit)
    assert any(path.parent.name == "dev" for path in system.choose_on_dev(queue))
    assert (folder / "final" / choice).read_text() == Path(f"exp/{name}/final", choice).read_text()
    assert not any((folder / "test").iterdir())
    assert {path.parent.name for path in system.infer(queue)} == {"test"}
    # Dev is decoded again wherever the grid of weights grows.
    assert asked[-len(sizes) :] == sizes and set(asked) == set(sizes)


def test_a_word_with_a_no_break_space_counts_in_tuning_as_in_scoring():
    """The graph's one word is two words to both, as it would be in a reference."""
    shutil.copytree("exp/graph", "exp/spaced")
    system = system_of("spaced")
    references = read_transcripts(DATA / "dev/text")

    def submit(work, jobs=1, gpu=False):
        for number in range(3):
            joined = "\xa0" if number == 2 else "_"
            lines = (f"{key} {joined.join(words)}\n" for key, words in references.items())
            Path(f"exp/spaced/dev/search-{number}.1.txt").write_text("".join(lines), "utf-8")

    system.choose_on_dev(Mock(jobs=1, submit=submit))
    assert Path("exp/spaced/dev/hyp.txt").read_text(encoding="utf-8").count("\xa0") == 16
    assert Path("exp/spaced/dev/tuning.txt").read_text().startswith("0.00 ")
    assert system.score("dev").metrics["wer"] == 0


class Strided(Encoder):
    """A user's encoder, written before encoders told their lengths."""

    width, reach = 12, 0

    def __init__(self):
        super().__init__()
        self.subsampling = torch.nn.Conv1d(12, 12, 1, stride=4)

    def forward(self, features, lengths):
        return self.subsampling(features.mT).mT


class Unpadded(Strided):
    def forward(self, features, lengths):
        return super().forward(features[:, 8:], lengths)

    def output_lengths(self, lengths):
        return (lengths - 9) // 4 + 1


@pytest.mark.parametrize(("kind", "frames"), [(Strided, [6, 5]), (Unpadded, [4, 3])])
def test_outputs_are_as_long_as_a_users_encoder_says(kind, frames):
    class Settings(EncoderSettings):
        def build(self, features):
            return kind()

    model = CtcModel(Settings(name="own", subsampling=4), 12, 3).eval()
    found = model.runner().run((n, np.ones((n, 12), np.float32)) for n in (21, 20))
    assert [len(outputs["log_probs"]) for _, outputs in found] == frames


@pytest.mark.parametrize("device", ["cuda:99", "gpu"])
def test_a_device_that_is_not_there_is_refused(device):
    with pytest.raises(UserError, match=f"cannot use the device {device}: .*Give cpu"):
        Transcriber("exp/hybrid", device=device)


@pytest.mark.parametrize(
    "command",
    [
        ["transcribe", "exp/hybrid", AUDIO],
        ["align", "exp/hybrid", AUDIO, "--text", "grave"],
        ["embed", "exp/speaker", AUDIO],
        ["verify", "exp/speaker", AUDIO, AUDIO],
        ["detect", "exp/events", AUDIO],
        ["synthesize", "exp/tts", "grave", "-o", "grave.wav"],
    ],
    ids=lambda command: command[0],
)
def test_each_command_opens_its_model_on_the_device_that_it_is_given(command, caplog):
    assert main([*command, "--device", "cuda:99"]) == 1
    assert "cannot use the device cuda:99" in caplog.text


@pytest.mark.slow
def test_inference_gives_the_same_output_on_another_device():
    script = Path(__file__).parents[1] / "support/infer_on_device.py"
    done = subprocess.run([sys.executable, script, DATA], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr.partition("\n\n")[0]
