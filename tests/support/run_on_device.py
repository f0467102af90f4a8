"""Stages 2 to 5 of every task on the simulated GPU, in the working folder.

It is a program, because importing `pretend_gpu` changes torch for the rest of the process. Its
argument is `engine`, `tasks` or `pretrained`.
"""

import shutil
import sys
from contextlib import contextmanager, nullcontext
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
import torch
import yaml
from torch import nn

import inline
import pretend_gpu
import tones
import toy
from pyspeech.api.models import Transcriber
from pyspeech.data.plans import LengthBuckets, Sampling
from pyspeech.engine.distributed.ranks import Ranks
from pyspeech.engine.learner import Learner
from pyspeech.engine.settings import TrainSettings
from pyspeech.engine.training_pass import RunningTotals, TrainingPass
from pyspeech.errors import UserError
from pyspeech.experiment import registry
from pyspeech.experiment.system import Job
from pyspeech.inference.torch_session import TorchSession
from pyspeech.stages.scripts import import_script, shipped_script
from recipes import history, results

GPU = Ranks(device=pretend_gpu.DEVICE)
FILTERBANKS = "features: {num_mel_bins: 12, sample_rate: 8000}"
TRAINING = (
    "schedule={name: constant, max_iterations: 1}",
    *("train.steps=2", "train.precision=bf16", "train.clip_norm=1", "train.plots_every=1"),
)
TASKS = {
    "hybrid": """
targets: {states_per_phone: 1, flat_start: {rounds: 1, tied_rounds: 1, steps: 5, width: 16}}
chunks: {length: 16}
model: {name: blstm, layers: 1, width: 8, subsampling: 2}
train: {optimizer: muon, learning_rate: 1e-2, batch_size: 4}
mmi: {from_iteration: 2}
realign_before: [2]
decode: {ngram_order: 1, acoustic_scales: [1], word_penalties: [0]}
""",
    "conformer": """
task: asr
tokens: {kind: words}
model: {name: conformer, layers: 1, width: 8, heads: 2, inner_width: 8, subsampling: 8}
decoder: {name: transformer, layers: 1, width: 8, heads: 2, inner_width: 8}
loss: {ctc_weight: 0.5}
train: {optimizer: adamw, learning_rate: 1e-2, batch_size: 300}
decode: {search: beam, hypotheses: 2, ctc_weights: [0.5], max_length_ratio: 0.2}
""",
    "listener": """
task: asr
tokens: {kind: words}
model: {name: deepspeech2, layers: 1, width: 8, subsampling: 8}
decoder: {name: recurrent, width: 8, sampling: 0.1}
loss: {ctc_weight: 0}
train: {batch_size: 300}
decode: {search: greedy, max_length_ratio: 0.2}
""",
    "events": """
task: events
events: {classes: [grave, aigu]}
model: {name: tdnn, width: 8, subsampling: 4, contexts: [[-2, 0, 2]], dropout: 0.1}
train: {batch_size: 300}
""",
    "speaker": """
task: speaker
model: {name: ecapa, width: 8, branches: 2, dilations: [2], last_width: 8}
pooling: {name: attentive_statistics}
loss: {name: arcface}
embedding_size: 4
crops: {shortest: 20, longest: 30}
train: {batch_size: 4}
""",
    "tts": """
task: tts
tokens: {kind: phones}
model: {name: tacotron2, channels: 8, encoder_width: 4, width: 8, frames_per_step: 16,
        token_convolutions: 1, postnet_layers: 2}
train: {optimizer: adam, learning_rate: 1e-3, batch_size: 300}
decode: {max_frames_per_token: 6, griffin_lim_iterations: 1}
""",
}
WORDS = "task: asr\ntokens: {kind: words}\ntrain: {optimizer: adamw, batch_size: 300}\n"
WHISPER = "task: whisper\ntrain: {optimizer: adam, learning_rate: 2e-2, batch_size: 4}\n"
PRETRAINED = {
    "whisper": WHISPER + "model: {source: tiny_whisper, language: fr, padding_states: 8}",
    "lora": WHISPER
    + "model: {source: tiny_whisper, language: fr, padding_states: 8, lora: {rank: 2}}",
    "whisper_encoder": WORDS + "model: {name: pretrained, source: tiny_whisper}",
    "wav2vec2_encoder": WORDS + "model: {name: pretrained, source: tiny_wav2vec2}",
    "hidden_states": WORDS
    + """
features: {kind: pretrained, source: tiny_wav2vec2, layer: 1}
model: {name: tdnn, width: 8, contexts: [[-1, 0, 1]]}
decode: {search: graph, ngram_order: 1, acoustic_scales: [1], word_penalties: [0],
         blank_priors: [1], rescore_neural: tiny_gpt, neural_hypotheses: 2, neural_weights: [0.1],
         lattice_beam: 2}
""",
}


@contextmanager
def given_a_gpu():
    """Run jobs as `--ngpu 1` would, and give the sizes of the batches of inference."""
    sizes, call = [], TorchSession.__call__

    def submit(stage, work, jobs=1, gpu=False):
        work = stage.find_work(stage.name_work(work), import_script(shipped_script(stage.number)))
        for number in range(1, jobs + 1):
            work(Job(number, jobs, str(GPU.device) if gpu else "cpu"))

    def infer(session, inputs, lengths):
        assert not session.on_cpu
        sizes.append(len(inputs))
        return call(session, inputs, lengths)

    with (
        patch.object(inline, "_submit", submit),
        patch.object(TorchSession, "__call__", infer),
        patch("pyspeech.engine.distributed.ranks.joining", lambda *_, **__: nullcontext(GPU)),
        pretend_gpu.active(),
    ):
        yield sizes


def check_task(name, conf):
    """The model that the GPU trained gives the same results on a CPU."""
    more = ["schedule.max_iterations=2"] if name == "hybrid" else []
    given = Path.cwd(), name, conf, *TRAINING, *more
    with given_a_gpu() as sizes:
        folder = inline.run_inline(*given)
    assert pretend_gpu.counts.ops
    assert name == "tts" or max(sizes) > 1
    assert not any(record["skipped_steps"] for record in history(folder))
    on_gpu = results(folder)
    (folder / "4_infer.json").unlink()
    on_cpu = results(inline.run_inline(*given))
    for each in ("dev", "test"):
        numbers = {key: value for key, value in on_cpu[each].items() if isinstance(value, float)}
        assert numbers and {key: on_gpu[each][key] for key in numbers} == pytest.approx(
            numbers, abs=1e-3
        )


def check_own_task():
    """egs/g2p trains on the device. Its `predict` makes tensors on the CPU, where it stays."""
    example = Path(__file__).parents[2] / "egs/g2p"
    shutil.copytree(example / "local", "g2p/local")
    for name in ("train", "dev", "test"):
        Path("g2p/data", name).mkdir(parents=True)
        Path("g2p/data", name, "text").write_text("ab A B\nba B A\n")
        Path("g2p/data", name, "utt2spk").write_text("ab ab\nba ba\n")
    sys.path.insert(0, str(Path("g2p").absolute()))
    conf = (example / "conf/g2p.yaml").read_text()
    with given_a_gpu():
        folder = inline.run_inline(Path("g2p").absolute(), "g2p", conf, *TRAINING)
    assert pretend_gpu.counts.ops and "per" in results(folder)["test"]


def check_moving(corpus):
    """A run that changes device at each iteration ends like one that stays on the CPU."""
    settings = {"optimizer": "nesterov", "steps": 2}
    stayed = toy.train(toy.make_task(corpus), Path("stayed"), None, **settings)
    for limit, ranks in enumerate((GPU, Ranks(), GPU), 1):
        with pretend_gpu.active() if ranks is GPU else nullcontext():
            task, schedule = toy.make_task(corpus), {"max_iterations": limit}
            toy.train(task, Path("moved"), ranks, schedule, **settings)
    assert len(stayed.history.records) == 4
    found, expected = (toy.checkpoint(Path(name), "003")["model"] for name in ("moved", "stayed"))
    torch.testing.assert_close(dict(found), dict(expected), atol=1e-4, rtol=0)


def check_a_step(corpus):
    """The host waits once, and no gradient is copied on its own."""
    with pretend_gpu.active() as counts:
        learner = Learner(toy.make_task(corpus), TrainSettings(clip_norm=1), 0, GPU.device)
        counts.waits.clear()
        counts.names.clear()
        steps = TrainingPass(learner, GPU, Sampling(0, 1, 4, steps=2), lambda done: 0.1)
        list(steps.run(RunningTotals(), lambda step: False))
    assert counts.waits.total() == 2, counts.waits
    assert counts.names["_foreach_copy_"] == 2
    assert counts.names["copy_"] + counts.names["add_"] < len(learner.parameters), counts.names


def check_the_trial(corpus):
    """The largest batch is tried before any step is taken, though it would come last."""
    task = toy.make_task(corpus)
    task.plan = LengthBuckets(np.array(task.training_set.lengths), "utterances", 1)
    losses, seen = task.losses, []

    def within_memory(model, batch):
        seen.append(batch.features.shape[1])
        if seen[-1] > 100:
            raise torch.OutOfMemoryError
        return losses(model, batch)

    task.losses = within_memory
    with pretend_gpu.active(), pytest.raises(UserError, match=r"--set train\.max_frames="):
        toy.train(task, Path("trial"), GPU, batch_size=1)
    assert seen == [200]


def check_recurrence(corpus):
    """Left to CUDA's autocast, an LSTM would give float16, and there is no loss scaler."""
    task = toy.make_task(corpus)
    task.build_model = lambda: nn.LSTM(2, 2)
    with pretend_gpu.active():
        inputs = torch.ones(3, 1, 2, device=GPU.device)
        with torch.autocast(GPU.device.type, torch.bfloat16):
            assert nn.LSTM(2, 2).to(GPU.device)(inputs)[0].dtype == torch.float16
        learner = Learner(task, TrainSettings(precision="bf16"), 0, GPU.device)
        with learner.autocast():
            assert learner.model(inputs.bfloat16())[0].dtype == torch.float32
            assert torch.get_float32_matmul_precision() == "high"
    assert torch.get_float32_matmul_precision() == "highest"


def check_published(folder):
    """A published model gives the CPU's words and times."""
    audio = "corpus/my audio/test0.flac"
    with pretend_gpu.active() as counts:
        found = Transcriber(folder, device=str(GPU.device)).file(audio)
    assert counts.ops and found.words
    assert found == Transcriber(folder).file(audio)


def check_engine():
    toy.write_corpus(Path("toy").absolute())
    for check in (check_recurrence, check_a_step, check_the_trial, check_moving):
        check(Path("toy"))


def check_tasks():
    confs = [*TASKS.values(), *PRETRAINED.values()]
    assert {yaml.safe_load(conf).get("task", "hybrid") for conf in confs} == set(registry.TASKS)
    for name, conf in TASKS.items():
        check_task(name, FILTERBANKS + conf)
    check_own_task()


def check_pretrained():
    import tiny_pretrained  # Transformers takes seconds to load.
    from word_lattices import write_language_model

    write_language_model(Path("tiny_gpt"))
    check_published(tiny_pretrained.whisper(Path("tiny_whisper"), max_target_positions=32))
    check_published(tiny_pretrained.wav2vec2(Path("tiny_wav2vec2")))
    for name, conf in PRETRAINED.items():
        check_task(name, conf)


if __name__ == "__main__":
    tones.write_recipe_data(Path.cwd(), train=2, dev=2, test=2)
    checks = {"engine": check_engine, "tasks": check_tasks, "pretrained": check_pretrained}
    with patch("pyspeech.report.page.write_report"):  # It takes long, and uses no device.
        checks[sys.argv[1]]()
