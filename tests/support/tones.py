"""A corpus whose words are tones, which a tiny network learns at once."""

from dataclasses import replace

import numpy as np
import soundfile

from pyspeech.kaldi.datadir import DataDir

TONES = {"grave": 300, "médium": 1000, "aigu": 2500}
CTC = """
task: asr
features: {num_mel_bins: 12, sample_rate: 8000}
tokens: {kind: words}
model: {name: tdnn, width: 24, subsampling: 4, contexts: [[-2, 0, 2], [-1, 0, 1]]}
train: {optimizer: adam, learning_rate: 1e-2, batch_size: 500, passes: 5, clip_norm: 5}
schedule: {metric: loss, max_iterations: 3, keep_rate_iterations: 2, batch_growth: 0}
"""


def write_tones(corpus, name, speakers, save=lambda text: text.encode()):
    """Each word is a tone, at 8 kHz. Ids are out of order, and do not begin with their speakers."""
    random = np.random.default_rng(len(name))
    (corpus / "my audio").mkdir(parents=True, exist_ok=True)
    (corpus / name).mkdir()
    tables = {"text": "", "wav.scp": "", "utt2spk": ""}
    for number in reversed(range(4 * speakers)):
        key, words = f"{name}{number}", random.choice(list(TONES), 3)
        sound = [np.zeros(1200)]
        for word in words:
            sound += [
                0.3 * np.sin(2 * np.pi * TONES[word] * np.arange(1600) / 8000),
                np.zeros(1200),
            ]
        samples = np.concatenate(sound)
        path = f"my audio/{key}.flac"
        soundfile.write(corpus / path, samples + random.normal(0, 0.003, len(samples)), 8000)
        tables["wav.scp"] += f"{key} cat '{path}' |\n" if number == 0 else f"{key} {path}\n"
        tables["text"] += f"{key} {' '.join(words)}\n"
        tables["utt2spk"] += f"{key} {name}-{number % speakers}\n"
    for table, text in tables.items():
        (corpus / name / table).write_bytes(save(text))


def write_recipe_data(recipe, **speakers):
    """What stage 0 would leave: a data directory for each set, and a lexicon."""
    for name, count in speakers.items():
        write_tones(recipe / "corpus", name, count)
        data = DataDir.read(recipe / "corpus" / name)
        wav = {key: str(recipe / f"corpus/my audio/{key}.flac") for key in data.wav}
        replace(data, wav=wav).write(recipe / "data" / name)
    (recipe / "data/local").mkdir()
    (recipe / "data/local/lexicon.txt").write_text("grave G\nmédium M\naigu A\n", encoding="utf-8")
