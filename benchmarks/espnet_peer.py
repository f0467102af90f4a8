"""ESPnet's training and decoding commands, on the features and characters of a pyspeech recipe."""

import re
import shlex
from dataclasses import dataclass
from pathlib import Path

from measure import Cost, of_command

from pyspeech.kaldi.tables import read_table, read_transcripts, write_table

CONFIGURATIONS = Path(__file__).resolve().parent / "espnet_conf"

_TRAINING = shlex.split("""
    --token_type char --input_size 40 --normalize utterance_mvn --optim adam --grad_clip 5
    --batch_type sorted --batch_size 8 --keep_nbest_models 1
    --ngpu 0 --num_workers 0 --num_att_plot 0 --use_matplotlib false --use_tensorboard false
""")


@dataclass(frozen=True)
class Espnet:
    """A run with `utterances` set takes only so many of each set, to show the cost of start-up."""

    python: Path
    features: Path
    folder: Path

    def train(self, name: str, epochs: int, utterances: int | None = None) -> Cost:
        output = self._output(name, utterances)
        command: list[str | Path] = [self.python, "-m", "espnet2.bin.asr_train", *_TRAINING]
        command += ["--config", CONFIGURATIONS / f"{name}.yaml", "--max_epoch", str(epochs)]
        command += ["--token_list", self._write_tokens(output), "--output_dir", output]
        for role, data in ("train", "train"), ("valid", "dev"):
            command += [f"--{role}_data_path_and_name_and_type", self._speech(data)]
            command += [f"--{role}_data_path_and_name_and_type", self._text(data)]
            # These lengths spare ESPnet its pass for statistics.
            command += [f"--{role}_shape_file", self._write_lengths(data, output, utterances)]
        return of_command(command, output / "train.log")

    def decode(self, name: str, data: str, utterances: int | None = None) -> Cost:
        model, output = self.folder / name, self._output(f"{name}/{data}", utterances)
        command: list[str | Path] = [self.python, "-m", "espnet2.bin.asr_inference"]
        command += ["--asr_train_config", model / "config.yaml", "--output_dir", output]
        command += ["--asr_model_file", model / "valid.acc.best.pth"]
        command += ["--data_path_and_name_and_type", self._speech(data)]
        command += ["--key_file", self._write_lengths(data, output, utterances)]
        command += ["--beam_size", "10", "--ctc_weight", "0.5", "--ngpu", "0", "--num_workers", "0"]
        return of_command(command, output / "decode.log")

    def parameters(self, name: str) -> str:
        log = (self.folder / name / "train.log").read_text()
        return str(re.findall(r"Number of trainable parameters: ([\d.]+ \w)", log)[0])

    def hypotheses(self, name: str, data: str) -> dict[str, list[str]]:
        return read_transcripts(self.folder / name / data / "1best_recog/text")

    def _output(self, name: str, utterances: int | None) -> Path:
        output = self.folder / (f"{name}-{utterances}" if utterances else name)
        output.mkdir(parents=True, exist_ok=True)
        return output

    def _speech(self, data: str) -> str:
        return f"{self.features / data / 'feats.scp'},speech,kaldi_ark"

    def _text(self, data: str) -> str:
        return f"{self.features / data / 'text'},text,text"

    def _write_lengths(self, data: str, output: Path, utterances: int | None) -> Path:
        lengths = read_table(self.features / data / "utt2num_frames")
        write_table(output / f"{data}.lengths", dict(list(lengths.items())[:utterances]))
        return output / f"{data}.lengths"

    def _write_tokens(self, output: Path) -> Path:
        letters = set("".join(read_table(self.features / "train/text").values())) - {" "}
        tokens = ["<blank>", "<unk>", "<space>", *sorted(letters), "<sos/eos>"]
        (output / "tokens.txt").write_text("".join(f"{token}\n" for token in tokens))
        return output / "tokens.txt"
