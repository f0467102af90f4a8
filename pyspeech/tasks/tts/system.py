"""The synthesiser's part in stages 2 to 5."""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from pyspeech.errors import UserError
from pyspeech.experiment.layout import DEV, TRAIN
from pyspeech.experiment.report_items import Image, Table, worst
from pyspeech.experiment.system import Job, Queue, Result, System
from pyspeech.kaldi.archive import ArchiveWriter, read_ark
from pyspeech.kaldi.tables import read_table, write_table
from pyspeech.scoring.mcd import distortion
from pyspeech.scoring.significance import Tallies
from pyspeech.storage import atomic, textfile
from pyspeech.storage.records import Format
from pyspeech.tasks.base import tokenising
from pyspeech.tasks.base.inventories import token_inventory
from pyspeech.tasks.tts.sentences import Sentences, transcripts
from pyspeech.tasks.tts.settings import TtsConfig
from pyspeech.tasks.tts.spelling import only_heard
from pyspeech.tokens.vocabulary import FILE_NAME as VOCABULARY_FILE
from pyspeech.tokens.vocabulary import Vocabulary

if TYPE_CHECKING:
    from torch import nn

    from pyspeech.tasks.tts.task import TtsTask
    from pyspeech.tasks.tts.voice import Speech

log = logging.getLogger(__name__)

EXAMPLE = Format("synthesis example", 1)
EXAMPLE_FILE = "example.json"


class TtsSystem(System[TtsConfig]):
    config_class = TtsConfig

    def _sentences(self, name: str) -> Sentences:
        folder = self.experiment.features / name
        return Sentences(folder, self.config, Vocabulary.read(self.targets))

    # Stage 2

    def target_settings(self) -> Mapping[str, Any]:
        return self.config.model_dump(
            mode="json", include={"speaker", "tokens", "more_dev_sets"}, exclude_defaults=True
        )

    def target_inputs(self) -> Mapping[str, str]:
        return tokenising.fingerprint(self.config.tokens, self.experiment.local)

    def make_targets(self, queue: Queue) -> list[Path]:
        queue.submit(self.tokenise)
        return [self.targets / VOCABULARY_FILE]

    def tokenise(self, job: Job) -> None:
        text = transcripts(self.experiment.features / TRAIN, self.config.speaker)
        sentences = list(map(textfile.words, text.values()))
        vocabulary = tokenising.learn_vocabulary(
            self.config.tokens, sentences, self.experiment.local
        )
        only_heard(vocabulary, sentences).write(self.targets)
        speakers = read_table(self.experiment.data / TRAIN / "utt2spk")
        if (voices := len({speakers[name] for name in text})) > 1:
            log.warning("the voice will be a blend of %d speakers; `speaker` picks one", voices)
        for name in self.experiment.sets:  # A set that is of no use should fail before training.
            log.info("%s: %d utterances", name, len(self._sentences(name).tokens))

    # Stage 3

    def build_task(self) -> "TtsTask":
        from pyspeech.tasks.tts.task import TtsTask

        sets = {name: self._sentences(name) for name in self.experiment.labelled}
        for sentences in sets.values():
            sentences.report_left_out(self.experiment.folder)
        vocabulary = Vocabulary.read(self.targets)
        task = TtsTask(self.config, vocabulary.size, sets.pop(TRAIN), sets.pop(DEV), sets)
        task.output_inventory = token_inventory(vocabulary, task.model_for, self.experiment.data)
        return task

    def export(self, model: "nn.Module", folder: Path) -> None:
        from pyspeech.tasks.tts.voice import save_weights

        save_weights(model, folder, max(map(len, self._sentences(TRAIN).tokens.values())))
        Vocabulary.read(self.targets).write(folder)
        self.config.decode.write(folder)

    # Stage 4

    def inference_inputs(self) -> Mapping[str, Any]:
        return {"decode": self.config.decode.model_dump(exclude_defaults=True)}

    def infer(self, queue: Queue) -> list[Path]:
        self.config.decode.write(self.experiment.final)
        queue.submit(self.synthesise, self.count_jobs(queue, self.experiment.evaluated), gpu=True)
        folders = (self.experiment.folder / name for name in self.experiment.evaluated)
        return [path for folder in folders for path in sorted(folder.iterdir())]

    def synthesise(self, job: Job) -> None:
        from pyspeech.tasks.tts.voice import Voice

        voice = Voice(self.experiment.final, device=job.device)
        for name in self.experiment.evaluated:
            sentences, folder = self._sentences(name), self.experiment.folder / name
            if job.number == 1:
                sentences.report_left_out(self.experiment.folder)
                utterance, tokens = next(iter(sentences.tokens.items()))
                speech = voice.speak(tokens)
                voice.write_wav(voice.samples(speech), folder / "example.wav")
                EXAMPLE.write(folder / EXAMPLE_FILE, self._example(utterance, sentences, speech))
            endings = {}
            with ArchiveWriter(folder / f"feats.{job.number}.ark") as writer:
                share = job.work_through(list(sentences.tokens), f"synthesising {name}")
                for utterance, speech in voice.speak_all((x, sentences.tokens[x]) for x in share):
                    writer.write(utterance, speech.frames)
                    endings[utterance] = "stopped" if speech.stopped else "cut"
            write_table(folder / f"endings.{job.number}.txt", endings)

    def _example(self, utterance: str, sentences: Sentences, speech: "Speech") -> dict[str, Any]:
        symbols = Vocabulary.read(self.targets).symbols(sentences.tokens[utterance][:-1])
        matrices = {
            "mel": speech.frames,
            "real_mel": sentences.features.read(utterance),
            "attention": speech.attention,
        }
        return {
            "utterance": utterance,
            "text": sentences.text[utterance],
            "tokens": [*symbols, "<end>"],
            "frame_shift": self.config.features.frame_shift,
            "frames_per_step": self.config.model.frames_per_step,
            **{key: each.astype(np.float64).round(2).tolist() for key, each in matrices.items()},
        }

    # Stage 5

    def score(self, name: str) -> Result:
        folder, real = self.experiment.folder / name, self._sentences(name).features
        parts = folder.glob("endings.*.txt")
        endings = {key: ending for part in parts for key, ending in read_table(part).items()}
        if not endings:
            raise UserError(f"{folder} holds no speech. Stage 4 (infer) makes it")
        found = {
            key: distortion(frames, real.read(key), power=self.config.features.use_power)
            for archive in sorted(folder.glob("feats.*.ark"))
            for key, frames in read_ark(archive)
        }
        lines = (f"{k} {d.total / d.pairs:.2f} {endings[k]}\n" for k, d in sorted(found.items()))
        atomic.write_text(folder / "per_utterance.txt", "".join(lines))
        mcd = sum(d.total for d in found.values()) / sum(d.pairs for d in found.values())
        stopped = list(endings.values()).count("stopped")
        metrics = {"mcd": mcd, "stopped": 100 * stopped / len(found), "utterances": len(found)}
        text = f"MCD {mcd:.2f} dB; {stopped} of {len(found)} utterances stopped by themselves"
        sums = {key: (each.total, each.pairs) for key, each in found.items()}
        tallies = Tallies("mcd", "utterances", sums, self.experiment.features.name)
        means = {key: each.total / each.pairs for key, each in found.items()}
        rows = [(key, f"{means[key]:.2f}", endings[key]) for key in worst(means)]
        table = Table("The most distorted utterances", ("Utterance", "MCD (dB)", "Ending"), rows)
        return Result(metrics, text, tallies, [*_plots(folder / EXAMPLE_FILE), table])


def _plots(path: Path) -> list[Image]:
    example = EXAMPLE.read(path)
    mel, real, attention = (np.array(example[key]) for key in ("mel", "real_mel", "attention"))
    shift = example["frame_shift"] / 1000
    return [
        Image(f"Synthesised: {example['text']}", mel, len(mel) * shift, "mel bin"),
        Image(f"Real: {example['utterance']}", real, len(real) * shift, "mel bin"),
        Image("Attention", attention, len(mel) * shift, "token", example["tokens"]),
    ]
