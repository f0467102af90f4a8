"""Sizes in headers, and streams with no end, are refused within 1.5 GB of memory."""

import gzip
import struct

import pytest

import limited
from pyspeech.errors import UserError
from pyspeech.kaldi.alignments import count_pdfs
from pyspeech.kaldi.archive import read_matrix
from pyspeech.kaldi.transitions import pdf_of_transition

HEADERS = {
    "matrix": b"a \0BFM " + struct.pack("<bibi", 4, 18_750_000, 4, 40),
    "vector": b"a \0BDV " + struct.pack("<bi", 4, 375_000_000),
    "integers": b"a \0B" + struct.pack("<bi", 4, 600_000_000),
    "compressed": b"a \0BCM2 " + struct.pack("<ffii", 0, 1, 37_500_000, 40),
    "expanding": b"a \0BCM3 " + struct.pack("<ffii", 0, 1, 7_000_000, 40),
    "htk": struct.pack(">iihH", 2, 100_000, 8, 9),
}
CASES = {
    **{
        name: (f"ark('cat {name} |')", "3000000000 bytes, which do not fit in memory")
        for name in ("matrix", "vector", "integers", "compressed")
    },
    "gzipped": ("ark('matrix.gz')", "do not fit in memory"),
    "expanding": ("ark('cat expanding /dev/zero |')", "does not fit in memory"),
    "line": ("""ark('echo -n "a [ "; cat /dev/zero |')""", "line over the limit of 64 MiB"),
    "rows": ("""ark('echo "a ["; yes 1 |')""", "text matrix over the limit of 512 MiB"),
    "blank": ("""ark('yes "" |')""", "64 KiB of white space"),
    "key": ("""ark('tr -c a a < /dev/zero |')""", "where a key in UTF-8 should be"),
    "command": ("read_matrix('a', 'yes |')", "begins no Kaldi matrix"),
    "zeros": ("read_matrix('a', 'cat /dev/zero |')", "claims 0 frames"),
    "htk_pipe": ("read_matrix('a', 'cat htk /dev/zero |')", "claims 2 frames of 8 bytes"),
    "htk_file": ("read_matrix('a', 'sparse')", "where 2999999988 bytes follow"),
    "model": ("pdf_of_transition(Path('sparse'))", "<TransitionModel>, of at most 32 MiB"),
}
SETUP = """
    from pathlib import Path
    from pyspeech.kaldi.archive import read_ark, read_matrix
    from pyspeech.kaldi.transitions import pdf_of_transition
    def ark(source):
        return list(read_ark(source))
"""


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("limits")
    for name, header in HEADERS.items():
        (folder / name).write_bytes(header)
    (folder / "matrix.gz").write_bytes(gzip.compress(HEADERS["matrix"]))
    with (folder / "sparse").open("wb") as file:
        file.write(HEADERS["htk"])
        file.truncate(3 * 10**9)
    return limited.outcomes(SETUP, {name: code for name, (code, _) in CASES.items()}, folder)


@pytest.mark.parametrize("name", CASES)
def test_what_is_too_large_is_refused(outcomes, name):
    assert outcomes[name].startswith("refused") and CASES[name][1] in outcomes[name]


@pytest.mark.parametrize("location", ["a.ark:{}", "a.ark:2[0:{}]"])
def test_a_number_of_5000_digits_in_a_location_is_refused(tmp_path, location):
    (tmp_path / "a.ark").write_text("a [\n 1 2 ]\n")
    with pytest.raises(UserError):
        read_matrix("a", f"{tmp_path}/{location.format('9' * 5000)}")


def test_a_small_model_that_implies_too_many_transitions_is_refused(tmp_path):
    (tmp_path / "final.mdl").write_text(
        "<TransitionModel> <TopologyEntry> <ForPhones> 1 </ForPhones> "
        f"<State> 0 {'<Transition> 0 1 ' * 4000} </State> </TopologyEntry> "
        f"<Triples> 4000 {'1 0 0 ' * 4000} </Triples> </TransitionModel>"
    )
    with pytest.raises(UserError, match="10,000,000 transition ids"):
        pdf_of_transition(tmp_path / "final.mdl")


def test_an_absurd_number_of_pdfs_is_refused(tmp_path):
    (tmp_path / "num_pdfs").write_text("9999999\n")
    with pytest.raises(UserError, match="up to 1,000,000"):
        count_pdfs(tmp_path)


def test_an_htk_file_is_known_though_a_command_writes_its_header_in_pieces(tmp_path):
    (tmp_path / "a").write_bytes(struct.pack(">iihHf", 1, 100_000, 4, 9, 2.5))
    command = f"head -c 1 {tmp_path}/a; sleep 0.05; tail -c +2 {tmp_path}/a |"
    assert read_matrix("a", command).tolist() == [[2.5]]
