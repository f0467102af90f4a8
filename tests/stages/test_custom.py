"""egs/custom, on data directories in the states that people bring them in."""

import gzip
import shutil

import pytest

import toy
from pyspeech.api.models import Aligner
from pyspeech.kaldi.archive import read_archive
from pyspeech.kaldi.tables import read_table, write_table
from recipes import Recipe, history, results
from tones import write_tones

SMALL = """
features: {num_mel_bins: 20, sample_rate: null}
targets: {flat_start: {rounds: 2, tied_rounds: 1, steps: 30, width: 16}, states_per_phone: 1}
model: {layers: 1, width: 16, activation: relu}
train: {batch_size: 32}
schedule: {max_iterations: 1}
decode: {acoustic_scales: [0.3], word_penalties: [2]}
"""


@pytest.fixture
def corpus(tmp_path):
    corpus = tmp_path / "mon corpus é"
    write_tones(corpus, "train", 8, lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"))
    write_tones(corpus, "test", 1, lambda text: text.encode("utf-16"))
    (corpus / "lexicon.txt").write_bytes("grave G\r\nme\u0301dium M\r\naigu A".encode("utf-8-sig"))
    return corpus


@pytest.fixture
def recipe(tmp_path):
    recipe = Recipe.copy("custom", tmp_path / "recipe")
    (recipe.folder / "conf/hybrid.yaml").write_text(SMALL)  # The default, whatever its task.
    return recipe


@pytest.mark.slow
def test_untidy_data_without_a_dev_set_trains_and_edits_are_noticed(recipe, corpus, tmp_path):
    recipe.run("--corpus", corpus.name, "--stop-stage", 2, cwd=tmp_path, LC_ALL="C")
    moved = corpus.rename(tmp_path / "elsewhere")  # Later stages need no corpus.
    recipe.run("--stage", 3, LC_ALL="C")
    assert results(recipe.folder / "exp/hybrid")["test"]["wer"] == 0
    assert '"sample_rate": 8000' in (recipe.folder / "exp/hybrid/final/model.json").read_text()
    train, dev = (
        read_table(recipe.folder / "data" / name / "utt2spk") for name in ("train", "dev")
    )
    assert (len(train), len(dev)) == (28, 4)
    assert set(train.values()).isdisjoint(dev.values())

    moved.rename(corpus)
    text = recipe.folder / "data/train/text"
    text.write_text(text.read_text().replace("grave", "aigu", 1))
    assert "run with --stage 1" in recipe.refuse("--stage", 3)
    assert "the train set" in recipe.refuse()
    assert len(history(recipe.folder / "exp/hybrid")) == 2

    edited = text.read_text()
    (corpus / "lexicon.txt").touch()
    assert "data/backup-1" in recipe.run("--stop-stage", 0)
    assert (recipe.folder / "data/backup-1/train/text").read_text() == edited != text.read_text()


def test_an_empty_set_is_refused(recipe, corpus):
    (corpus / "dev").mkdir()
    for table in ("text", "wav.scp", "utt2spk"):
        (corpus / "dev" / table).touch()
    assert "dev: no utterances" in recipe.refuse("--corpus", corpus)
    assert not (recipe.folder / "data/train").exists()


def test_a_missing_corpus_or_lexicon_is_refused(recipe, corpus):
    assert "needs --corpus DIR" in recipe.refuse()
    assert "absent.txt" in recipe.refuse("--corpus", corpus, "--set", "targets.lexicon=absent.txt")


def test_a_failing_pipe_fails_the_stage_unless_skipping_is_asked_for(recipe, corpus):
    wav = read_table(corpus / "train/wav.scp")
    write_table(corpus / "train/wav.scp", {**wav, "train3": "echo no such disc >&2; false |"})
    options = ("--corpus", corpus, "--stop-stage", 1)
    assert "PYSPEECH_NO_PIPES" in recipe.refuse(*options, PYSPEECH_NO_PIPES="1")
    message = recipe.refuse(*options)
    assert "train3" in message and "no such disc" in message
    assert "skipped train3" in recipe.run(*options, "--set", "features.skip_bad=true")


def test_features_do_not_depend_on_the_jobs_and_new_audio_redoes_its_set(recipe, corpus):
    def features(name):
        [table] = recipe.folder.glob(f"data/fbank-*/{name}/feats.scp")
        return {key: matrix.tobytes() for key, matrix in read_archive(f"scp:{table}")}

    recipe.run("--corpus", corpus, "--stop-stage", 1, "--nj", 1)
    train, test = features("train"), features("test")
    shutil.copyfile(corpus / "my audio/test2.flac", corpus / "my audio/test0.flac")  # Piped.
    shutil.rmtree(next(recipe.folder.glob("data/fbank-*/train")))
    output = recipe.run("--stage", 1, "--stop-stage", 1, "--nj", 5)
    assert "/dev:" not in output
    assert features("train") == train
    assert features("test") == {**test, "test0": test["test2"]}


def existing(tmp_path):
    corpus = tmp_path / "features only"
    for name in ("train", "dev", "test"):
        toy.write_set(corpus / name, [40, 50, 60])
    return corpus


def test_existing_features_and_labels_give_log_likelihoods_with_no_audio(recipe, tmp_path):
    corpus = existing(tmp_path)
    alignments = ("--set", f"targets.alignments={corpus}/train/ali.scp")
    recipe.run("--corpus", corpus, "--feats", "existing", "--stop-stage", 2, *alignments)
    output = recipe.run("--stage", 3, *alignments)  # --feats is remembered.
    assert "these are in train and dev: u000" in output
    [features] = recipe.folder.glob("data/existing-*/train")
    for table in ("feats.scp", "cmvn.scp"):
        assert read_table(features / table) == read_table(corpus / "train" / table)
    scores = read_archive(f"scp:{recipe.folder}/exp/hybrid/test/loglikes.scp")
    assert [matrix.shape for _, matrix in scores] == [(40, 4), (50, 4), (60, 4)]


def test_existing_features_that_are_cut_fail_in_stage_1(recipe, tmp_path):
    corpus = existing(tmp_path)
    archive = corpus / "dev/feats.ark"
    archive.write_bytes(archive.read_bytes()[:-100])
    message = recipe.refuse("--corpus", corpus, "--feats", "existing", "--stop-stage", 1)
    assert "u002" in message and "dev/feats.ark:" in message


def test_stage_0_follows_links_and_keeps_the_old_data_when_it_fails(recipe, corpus, tmp_path):
    (corpus / "train").symlink_to((corpus / "train").rename(tmp_path / "kaldi train"))
    (corpus / "circle").symlink_to(corpus)
    write_tones(corpus, "extra", 1)
    with_extra = ("--stop-stage", 0, "--set", "more_test_sets=[extra]")
    recipe.run("--corpus", corpus, *with_extra)
    assert "run with --stage 0" in recipe.refuse("--stage", 1, "--set", "data.dev_share=0.5")
    assert "run with --stage 0" in recipe.refuse("--stage", 1, "--corpus", corpus / "test")
    (tmp_path / "empty").mkdir()
    assert "no audio, table or manifest" in recipe.refuse("--corpus", tmp_path / "empty")
    assert "finished earlier" in recipe.run(*with_extra)

    text = read_table(corpus / "train/text")
    write_table(corpus / "train/text", dict.fromkeys(text, "aigu"))
    recipe.run("--stop-stage", 0)
    assert set(read_table(recipe.folder / "data/train/text").values()) == {"aigu"}
    assert not (recipe.folder / "data/extra").exists()
    assert not list(recipe.folder.glob("data/backup-*"))


def test_a_dev_set_of_one_speaker_takes_more_from_train_if_asked(recipe, corpus):
    write_tones(corpus, "dev", 1)
    recipe.run("--corpus", corpus, "--stop-stage", 0, "--set", "data.min_dev_speakers=3")
    train, dev = (read_table(recipe.folder / "data" / n / "spk2utt") for n in ("train", "dev"))
    assert list(dev) == ["dev-0", "train-2", "train-3"]
    assert len(train) == 6 and not train.keys() & dev.keys()


def test_audio_transcripts_and_text_are_enough(recipe, corpus):
    (corpus / "lexicon.txt").unlink()
    (corpus / "lm.txt.gz").write_bytes(
        gzip.compress("Grave, aigu.\nMédium grave!\nguérie".encode())
    )
    longer = ["--set", "schedule.max_iterations=4", "--set", "decode.acoustic_scales=[0.3, 1]"]
    recipe.run("--corpus", corpus, "--nj", 1, *longer)
    final = recipe.folder / "exp/hybrid/final"
    words = read_table(final / "graph/words.txt")
    assert words.keys() == {"<eps>", "#0", "aigu", "grave", "guérie", "médium"}
    assert results(final.parent)["test"]["wer"] < 30
    assert results(final.parent)["test"]["oov_rate"] == 0
    assert "%OOV 0.00" in (final.parent / "report.html").read_text()
    aligned = Aligner(final).file(corpus / "my audio/test1.flac", "“D’àge!”")
    assert [phone.word for phone in aligned.phones] == ["d", "a", "g", "e"]


@pytest.mark.parametrize("source", ["folder", "table"])
def test_recordings_with_raw_text_are_imported_and_split_by_speaker(
    recipe, corpus, tmp_path, source
):
    rows = ["file,speaker,text", "absent.flac,ann,Gone"]
    for number in range(16):
        speaker = ("ann", "bo", "cy", "di")[number % 4]
        (folder := tmp_path / "raw" / speaker).mkdir(parents=True, exist_ok=True)
        shutil.copyfile(corpus / f"my audio/train{number}.flac", folder / f"{number}.flac")
        (folder / f"{number}.txt").write_text("Grave, 2!")
        rows.append(f'raw/{speaker}/{number}.flac,{speaker},"Grave, 2!"')
    (tmp_path / "table.csv").write_text("\n".join(rows))
    given = tmp_path / ("raw" if source == "folder" else "table.csv")
    output = recipe.run("--corpus", given, "--stop-stage", 0, "--set", "data.language=fr")
    assert ("absent.flac" in output) == (source == "table")
    data = recipe.folder / "data"
    speakers = [list(read_table(data / name / "spk2utt")) for name in ("train", "dev", "test")]
    assert list(map(len, speakers)) == [2, 1, 1]
    assert {speaker for each in speakers for speaker in each} == {"ann", "bo", "cy", "di"}
    assert set(read_table(data / "test/text").values()) == {"grave deux"}
