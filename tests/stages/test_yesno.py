"""egs/yesno, on a generated tree of the corpus's layout."""

import numpy as np
import pytest
import soundfile

from pyspeech.kaldi.datadir import DataDir
from pyspeech.kaldi.validate import validate
from recipes import Recipe, results


@pytest.fixture
def corpus(tmp_path):
    """60 recordings of 8 words. NO is a falling tone, and YES a higher one that rises."""
    random, time = np.random.default_rng(0), np.arange(2000) / 8000
    tones = {"0": time * (500 - 400 * time), "1": time * (1200 + 900 * time)}
    (folder := tmp_path / "waves_yesno").mkdir()
    (folder / "README").write_text("Not audio")
    for number in range(1, 240, 4):
        digits = f"{number + number // 4 % 3:08b}"
        parts = [np.zeros(2000)]
        for digit in digits:
            parts += [0.3 * np.sin(2 * np.pi * tones[digit]), np.zeros(random.integers(800, 1600))]
        samples = np.concatenate(parts)
        noisy = samples + random.normal(0, 0.003, len(samples))
        soundfile.write(folder / f"{'_'.join(digits)}.wav", noisy, 8000)
    return folder


def test_names_give_the_words_and_the_sets(corpus, tmp_path):
    recipe = Recipe.copy("yesno", tmp_path / "recipe")
    recipe.run("--corpus", corpus, "--stop-stage", 0)
    folders = [recipe.folder / "data" / name for name in ("train", "dev", "test")]
    assert all(validate(folder).valid for folder in folders)
    train, dev, test = (DataDir.read(folder).text for folder in folders)
    assert (len(train), len(dev), len(test)) == (27, 5, 28)
    assert train["0_0_0_0_0_1_1_0"] == "NO NO NO NO NO YES YES NO"
    assert all(words.startswith("YES") for words in test.values())


@pytest.mark.slow
def test_the_recipe_learns_the_two_words(corpus, tmp_path):
    recipe = Recipe.copy("yesno", tmp_path / "recipe")
    recipe.run("--corpus", corpus)
    assert results(recipe.folder / "exp/hybrid")["test"]["wer"] < 5
