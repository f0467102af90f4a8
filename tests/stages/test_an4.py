"""egs/an4 on the real corpus, with real Kaldi on either side of the network."""

import re
import subprocess

import pytest

from pyspeech import cli
from pyspeech.kaldi.tables import read_table
from recipes import Recipe, results

SMALL = """
features: {kaldi_conf: conf/fbank.conf, speeds: [1.0, 1.1]}
input: {splice: 4}
chunks: {length: 4}
model: {layers: 2, width: 128, activation: relu}
train: {optimizer: adam, learning_rate: 3e-3, batch_size: 64}
schedule: {max_iterations: 1}
decode: {acoustic_scales: [0.1], word_penalties: [0, 1], beam: 12, lattices: true}
"""


@pytest.mark.slow
def test_the_round_trip_from_kaldis_alignments_to_kaldis_decoder(
    tmp_path, an4, kaldi_an4, kaldi_bin
):
    recipe = Recipe.copy("an4", tmp_path / "an4, é")
    (recipe.folder / "conf/hybrid.yaml").write_text(SMALL)
    (recipe.folder / "conf/fbank.conf").write_text("--num-mel-bins=24 # as in a Kaldi recipe\n")
    options = ("--set", f"targets.alignments={kaldi_an4}")
    output = recipe.run(
        "--corpus", an4, "--feats", "kaldi", *options, "--set", "decode.decoder=kaldi"
    )
    assert "frames of 24" in output
    assert "do not cover speed 1.1" in output

    data, experiment = recipe.folder / "data", recipe.folder / "exp/hybrid"
    sets = {name: read_table(data / name / "text") for name in ("train", "dev", "test")}
    assert [len(text) for text in sets.values()] == [850, 98, 130]
    assert sets["dev"]["fash-an251-b"] == "YES"
    for folder in (*(data / name for name in sets), *data.glob("fbank-*/*/")):
        assert cli.main(["data", "validate", str(folder)]) == 0

    with_kaldi = results(experiment)["test"]["wer"]
    assert with_kaldi < 30
    lines = subprocess.check_output(
        [kaldi_bin / "compute-wer", "--text", "ark:data/test/text", "ark:exp/hybrid/test/hyp.txt"],
        cwd=recipe.folder,
        text=True,
    )
    assert f"exp/hybrid/test:\n{lines}" in output

    # Our decoder takes Kaldi's graph too.
    output = recipe.run("--stage", 3, *options)
    assert re.findall(r"^Stage (\d).*finished earlier", output, re.MULTILINE) == ["3"]
    assert results(experiment)["test"]["wer"] == pytest.approx(with_kaldi, abs=1.5)


def test_another_folder_is_not_taken_for_an4(tmp_path):
    (tmp_path / "other").mkdir()
    assert "is not AN4" in Recipe.copy("an4", tmp_path / "an4").refuse(
        "--corpus", tmp_path / "other"
    )
