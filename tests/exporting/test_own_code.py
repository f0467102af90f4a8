"""An ensemble of a user's own encoder exports, and then needs neither torch nor that code."""

import json
import sys

import tones
import without_torch
from inline import run_inline
from pyspeech import cli
from pyspeech.kaldi.tables import read_transcripts

OWN = """
from pyspeech.api.tasks import EncoderSettings

class Plain(EncoderSettings):
    def build(self, features):
        import torch
        from pyspeech.api.training import Encoder

        class Network(Encoder):
            width, reach = 24, 4

            def __init__(self):
                super().__init__()
                self.layer = torch.nn.Conv1d(features, 24, 9, padding=4)

            def forward(self, inputs, lengths):
                inside = torch.arange(inputs.shape[1]) < lengths[:, None]
                masked = (inputs * inside[..., None]).transpose(1, 2)
                return self.layer(masked).transpose(1, 2).tanh()

        return Network()
"""
TRANSCRIBE = """
import json, sys
from pyspeech.api.models import Transcriber
transcripts = Transcriber(sys.argv[1]).directory(sys.argv[2])
print(json.dumps({each.utterance.key: each.text.split() for each in transcripts}))
"""


def test_the_export_gives_the_words_of_stage_4(tmp_path, monkeypatch):
    tones.write_recipe_data(tmp_path, train=4, dev=1, test=1)
    (tmp_path / "own_encoder.py").write_text(OWN)
    monkeypatch.syspath_prepend(tmp_path)
    own = "model={name: 'own_encoder:Plain'}", "input={cmvn: corpus, stack: 4, skip: 4}"
    run_inline(tmp_path, "other", tones.CTC, *own, "seed=1")
    both = run_inline(tmp_path, "both", tones.CTC, *own, "decode.ensemble=[exp/other]")
    assert cli.main(["export", str(both), str(tmp_path / "model")]) == 0
    del sys.modules["own_encoder"]
    (tmp_path / "own_encoder.py").unlink()

    found = json.loads(without_torch.run(TRANSCRIBE, tmp_path / "model", tmp_path / "data/test"))
    expected = read_transcripts(both / "test/hyp.txt")
    assert any(found.values()) and found == {key: list(words) for key, words in expected.items()}
