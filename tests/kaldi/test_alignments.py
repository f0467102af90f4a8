import gzip
import subprocess

import pytest

from pyspeech.errors import UserError
from pyspeech.kaldi.alignments import count_pdfs, read_pdf_alignments
from pyspeech.kaldi.transitions import pdf_of_transition

# One phone whose self-loop (transition 1) has pdf 1, and whose way out (transition 2) has pdf 0.
CHAIN_MODEL = """<TransitionModel> <Topology> <TopologyEntry> <ForPhones> 1 </ForPhones>
<State> 0 <ForwardPdfClass> 0 <SelfLoopPdfClass> 1 <Transition> 0 0.5 <Transition> 1 0.5 </State>
<State> 1 </State> </TopologyEntry> </Topology>
<Tuples> 1  1 0 0 1 </Tuples> <LogProbs> [ 0 -0.69 -0.69 ] </LogProbs> </TransitionModel>
"""


def read(path):
    return {key: pdfs.tolist() for key, pdfs in read_pdf_alignments(path)}


def parse(text):
    return {key: list(map(int, pdfs)) for key, *pdfs in map(str.split, text.splitlines())}


def fill(folder, files):
    for name, text in files.items():
        data = text.encode()
        (folder / name).write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
    return folder


@pytest.mark.parametrize("name", ["", "ali.1.gz", "pdf.txt.gz"])
def test_an4s_alignments_give_the_pdfs_that_kaldi_wrote(kaldi_an4, name):
    expected = parse(gzip.decompress((kaldi_an4 / "pdf.txt.gz").read_bytes()).decode())
    assert len(expected) == 948
    assert read(kaldi_an4 / name) == expected
    assert count_pdfs(kaldi_an4 / name) == 752


@pytest.mark.parametrize("chain", [False, True])
def test_every_transition_maps_as_in_ali_to_pdf(kaldi_bin, kaldi_an4, tmp_path, chain):
    text, binary = tmp_path / "text.mdl", tmp_path / "binary.mdl"
    text.write_text(CHAIN_MODEL if chain else (kaldi_an4 / "final.mdl").read_text())
    subprocess.run([kaldi_bin / "copy-transition-model", "--binary", text, binary], check=True)
    assert binary.read_bytes().startswith(b"\0B")
    count = len(text.read_text().split("[")[1].split("]")[0].split())
    every = f"all {' '.join(map(str, range(1, count)))}\n"
    command = [kaldi_bin / "ali-to-pdf", binary, "ark:-", "ark,t:-"]
    expected = parse(subprocess.check_output(command, input=every, text=True))["all"]
    assert pdf_of_transition(text)[1:].tolist() == expected
    assert pdf_of_transition(binary)[1:].tolist() == expected
    binary.write_bytes(binary.read_bytes()[:100])
    with pytest.raises(UserError, match="whole <TransitionModel>"):
        pdf_of_transition(binary)


def test_subsampled_alignments_come_back_at_10_ms_without_stale_jobs(tmp_path):
    files = {"final.mdl": CHAIN_MODEL, "frame_subsampling_factor": "3\n", "num_jobs": "2\n"}
    files |= {"ali.1.gz": "a 2 1\n", "ali.2.gz": "b 2\n", "ali.3.gz": "stale 2\n"}
    assert read(fill(tmp_path, files)) == {"a": [0, 0, 0, 1, 1, 1], "b": [0, 0, 0]}


def test_pdf_archives_are_read_from_a_directory_or_an_scp(tmp_path):
    fill(tmp_path, {"pdf.1.gz": "a 0 4\n", "pdf.2.gz": "b 3\n", "c.ark": "c 1 2\n"})
    fill(tmp_path, {"c.scp": f"c {tmp_path}/c.ark:2\n"})
    assert read(tmp_path) == {"a": [0, 4], "b": [3]}
    assert read(tmp_path / "c.scp") == {"c": [1, 2]}
    assert count_pdfs(tmp_path) is None
    assert count_pdfs(fill(tmp_path, {"num_pdfs": "5\n"}) / "c.scp") == 5


def test_an_mlf_holds_numbers_or_names_from_a_state_list(tmp_path):
    mlf = '#!MLF!#\n"*/a.lab"\n0 200000 {} -3.5 sil\n200000 299999 {}\n.\n'
    assert read(fill(tmp_path, {"a.mlf": mlf.format(7, 0)}) / "a.mlf") == {"a": [7, 7, 0]}
    fill(tmp_path, {"a.mlf": mlf.format("s3", "s2"), "states.list": "s2\ns3\ns4\n"})
    assert read(tmp_path / "a.mlf") == {"a": [1, 1, 0]}
    assert count_pdfs(tmp_path / "a.mlf") == 3


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({}, "expected ali.N.gz"),
        ({"ali.1.gz": "a 1\n"}, "need their model"),
        ({"ali.1.gz": "a 1\n", "final.mdl": "<Nnet>"}, "TransitionModel"),
        ({"ali.1.gz": "a 1 3\n", "final.mdl": CHAIN_MODEL}, "a in .* found 3, .* 1 to 2"),
        ({"ali.1.gz": "a 1\n", "final.mdl": CHAIN_MODEL, "num_jobs": "2"}, "ali.2.gz: No such"),
        ({"pdf.1.gz": "a 1\n", "pdf.2.gz": "a 1\n"}, "a is aligned in both"),
        ({"pdf.gz": "a -1\n"}, "negative"),
        ({"pdf.gz": "a [\n 1 2 ]\n"}, "a in .* a 1 x 2 matrix"),
        ({"pdf.gz": ""}, "no alignments"),
    ],
)
def test_faulty_directories_are_refused(tmp_path, files, message):
    with pytest.raises(UserError, match=message):
        read(fill(tmp_path, files))
