"""`run.sh --folds`, and how the speakers are divided."""

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from pyspeech.errors import UserError
from pyspeech.kaldi.datadir import DataDir
from pyspeech.kaldi.tables import read_table
from pyspeech.stages.fold_sets import split_by_speaker
from recipes import results
from shell_recipe import calls, shell_recipe


def spoken(prefix, sizes):
    return DataDir(
        {f"{prefix}{s}-{n}": f"{prefix}{s}" for s, size in enumerate(sizes) for n in range(size)}
    )


@given(st.lists(st.integers(1, 30), min_size=3, max_size=12), st.integers(1, 9), st.integers(2, 6))
def test_each_speaker_is_tested_once_by_a_fold_that_never_heard_them(sizes, dev_size, count):
    assume(count <= len(sizes))
    train, dev = spoken("t", sizes), spoken("d", [dev_size])
    everything = sorted([*train.utt2spk, *dev.utt2spk])
    assume(2 * max(*sizes, dev_size) < len(everything))
    folds = list(split_by_speaker(train, dev, count))
    assert sorted(name for sets in folds for name in sets["test"].utt2spk) == everything
    for sets in folds:
        assert sorted(name for data in sets.values() for name in data.utt2spk) == everything
        assert all(data.utt2spk for data in sets.values())
        assert not {*sets["test"].speakers} & {*sets["train"].speakers, *sets["dev"].speakers}


def test_dev_has_whole_speakers_even_where_the_recipes_dev_is_small():
    for sets in split_by_speaker(spoken("t", [50] * 5), spoken("d", [2]), 5):
        assert not {*sets["dev"].speakers} & {*sets["train"].speakers}


def test_speaker_verification_gets_several_dev_speakers():
    folds = split_by_speaker(spoken("t", [4] * 11), spoken("d", [4]), 3, min_dev_speakers=3)
    assert [len(sets["dev"].speakers) for sets in folds] == [3, 3, 3]


def test_copies_at_other_speeds_are_trained_on_only_with_their_originals():
    plain = spoken("t", [3] * 6).utt2spk
    train = DataDir({**plain, **{f"sp0.9-{u}": f"sp0.9-{s}" for u, s in plain.items()}})
    for sets in split_by_speaker(train, spoken("d", [3]), 3):
        copies = {name[6:] for name in sets["train"].utt2spk if name.startswith("sp")}
        assert copies == sets["train"].utt2spk.keys() & plain.keys()
        assert not any(
            name.startswith("sp") for name in (*sets["dev"].utt2spk, *sets["test"].utt2spk)
        )


def test_more_folds_than_speakers_are_refused():
    with pytest.raises(UserError, match="train and dev have 3"):
        split_by_speaker(spoken("t", [2, 2]), spoken("d", [2]), 4)


def test_a_users_script_that_names_data_train_gets_its_folds_speakers(tmp_path):
    recipe = shell_recipe(tmp_path)
    for name, sizes in (("train", [3, 2, 2, 1]), ("dev", [1]), ("test", [5])):
        data = spoken(name, sizes)
        wav = dict.fromkeys(data.utt2spk, "data/sound.wav")
        DataDir(data.utt2spk, wav=wav).write(recipe.folder / "data" / name)
    (recipe.folder / "data/sound.wav").write_text("sound")
    (recipe.folder / "data/lang").mkdir()
    (recipe.folder / "data/lang/words.txt").write_text("words")
    (tmp_path / "tool").write_text("tool")
    with (recipe.folder / "path.sh").open("a") as file:
        file.write("export TOOL=$PWD/../tool\n")
    (recipe.folder / "local/3_own.sh").write_text(
        'set -e; cp data/train/utt2spk "$PYSPEECH_EXP/trained"\n'
        "read -r _ audio <data/train/wav.scp\n"
        'cat "$audio" data/lang/words.txt "$TOOL" >"$PYSPEECH_EXP/read"\n'
    )
    (recipe.folder / "local/5_own.sh").write_text(
        """printf '{"test": {"wer": %d}}' "$(wc -l <data/test/utt2spk)" """
        '>"$PYSPEECH_EXP/results.json"\n'
    )
    output = recipe.run("--folds", 2, cwd=tmp_path)

    folder = recipe.folder / "exp/hybrid/folds-2"
    assert len(calls(recipe, 0)) == 1
    tested = [read_table(folder / f"recipe-{n}/data/test/utt2spk") for n in (1, 2)]
    assert {*tested[0].values(), *tested[1].values()} == {"dev0", *(f"train{n}" for n in range(4))}
    for number, test in enumerate(tested, 1):
        trained = read_table(folder / f"fold-{number}/trained")
        assert trained and not {*trained.values()} & {*test.values()}
        assert (folder / f"fold-{number}/read").read_text() == "soundwordstool"
    assert sorted(results(folder)["pooled"]["wer_by_fold"]) == [4, 5]
    assert "mean 4.50, standard deviation 0.71, from 4.00 to 5.00" in output
