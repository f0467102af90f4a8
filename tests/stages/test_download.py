"""Downloads, from a server of the tests' own."""

import functools
import hashlib
import http.server
import io
import shutil
import tarfile
import threading
from pathlib import Path

import pytest

from pyspeech.errors import UserError
from pyspeech.stages.download import download


@pytest.fixture
def served(tmp_path):
    """A folder, and its address on a server of this test's own."""
    folder = tmp_path / "served"
    folder.mkdir()
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield folder, f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def pack(path, name):
    with tarfile.open(path, "w:gz") as archive:
        member = tarfile.TarInfo(name)
        member.size = 4
        archive.addfile(member, io.BytesIO(b"A AH"))


def test_a_corpus_is_downloaded_once(tmp_path, served):
    folder, address = served
    pack(folder / "an4.tar.gz", "an4-main/etc/an4.dic")
    corpus = download(f"{address}/an4.tar.gz", tmp_path / "downloads")
    assert (corpus / "etc/an4.dic").read_text() == "A AH"
    (folder / "an4.tar.gz").unlink()
    assert download(f"{address}/an4.tar.gz", tmp_path / "downloads") == corpus


@pytest.mark.parametrize("name", ["absent", "cut", "escaping"])
def test_a_failed_download_leaves_nothing(tmp_path, served, name):
    folder, address = served
    pack(folder / "escaping", "../outside")
    pack(folder / "cut", "an4/file")
    (folder / "cut").write_bytes((folder / "cut").read_bytes()[:40])
    with pytest.raises(UserError, match=r"cannot download .* --corpus DIR"):
        download(f"{address}/{name}", tmp_path / "downloads")
    assert list(tmp_path.iterdir()) == [folder]


@pytest.fixture
def corpus(tmp_path, served):
    """An archive's address, its file on the server, and an empty folder for it."""
    folder, address = served
    pack(folder / "c.tar.gz", "corpus/etc/dic")
    (tmp_path / "downloads").mkdir()
    return f"{address}/c.tar.gz", folder / "c.tar.gz", tmp_path / "downloads"


def checksum(path, algorithm="md5"):
    return f"{algorithm}:{hashlib.new(algorithm, path.read_bytes()).hexdigest()}"


def put(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


@pytest.mark.parametrize("algorithm", ["md5", "sha256"])
def test_only_an_archive_with_the_right_checksum_is_unpacked(corpus, algorithm):
    url, archive, folder = corpus
    right, wrong = checksum(archive, algorithm), checksum(Path(__file__), algorithm)
    with pytest.raises(UserError, match=f"has the checksum {right}, but should have {wrong}"):
        download(url, folder, checksum=wrong)
    assert not list(folder.iterdir())
    assert (download(url, folder, checksum=right.upper()) / "etc/dic").read_text() == "A AH"
    with pytest.raises(UserError, match="has the checksum"):
        download(url, folder, checksum=wrong)


@pytest.mark.parametrize("text", ["", "0" * 32, "md5:abc", "sha1:" + "0" * 40, "md5:" + "g" * 32])
def test_a_malformed_checksum_is_refused(corpus, text):
    with pytest.raises(UserError, match="cannot read the checksum"):
        download(corpus[0], corpus[2], checksum=text)


def test_a_list_of_checksums_is_needed_once_and_lets_the_mirror_change(corpus):
    url, archive, folder = corpus
    listing, listing_url = archive.with_name("sums"), url.replace("c.tar.gz", "sums")
    listing.write_text(f"{'0' * 32}  abc.tar.gz\r\n{checksum(archive)[4:]} *./c.tar.gz\r\n")
    root = download(url, folder, checksum_url=listing_url)
    archive.unlink()
    assert download(url.replace("/c.", "/mirror/c."), folder, checksum_url=listing_url) == root
    listing.unlink()
    assert download(url, folder, checksum_url=listing_url) == root == folder / "corpus"


def test_a_mirror_without_checksums_serves_with_a_warning(corpus, caplog):
    url, _, folder = corpus
    assert download(url, folder, checksum_url=f"{url}.md5") == folder / "corpus"
    assert "c.tar.gz is not checked" in caplog.text


@pytest.mark.parametrize("name", ["notes.txt", "c.tar.gz.part", ".cache/x", "d.1.unfinished/x"])
def test_other_files_are_kept_and_not_taken_for_the_corpus(corpus, name):
    url, _, folder = corpus
    put(folder / name, "mine")
    for _ in range(2):
        assert (download(url, folder) / "etc/dic").read_text() == "A AH"
    assert (folder / name).read_text() == "mine"


def test_an_archive_fetched_by_hand_is_checked_used_and_kept(corpus):
    url, archive, folder = corpus
    whole, right = archive.read_bytes(), checksum(archive)
    own = archive.replace(folder / archive.name)
    own.write_bytes(whole[:40])
    for given in (right, None):
        with pytest.raises(UserError, match=f"{own} .* Move it away"):
            download(url, folder, checksum=given)
    own.write_bytes(whole)
    put(folder / "corpus/etc/other", "unpacked in part")
    assert (download(url, folder, checksum=right) / "etc/dic").read_text() == "A AH"
    assert own.read_bytes() == whole and (folder / "corpus/etc/other").exists()


def test_a_file_that_differs_from_the_archives_is_not_overwritten(corpus):
    url, archive, folder = corpus
    shutil.copy(archive, folder)
    put(folder / "corpus/etc/dic", "A EY")
    with pytest.raises(UserError, match="dic differs from the archive's"):
        download(url, folder)
    assert (folder / "corpus/etc/dic").read_text() == "A EY"


def test_a_corpus_that_was_unpacked_without_a_record_is_used_with_a_warning(corpus, caplog):
    url, archive, folder = corpus
    archive.unlink()
    put(folder / "corpus/etc/dic", "A EY")
    assert download(url, folder, checksum="md5:" + "0" * 32) == folder / "corpus"
    assert "for the corpus, unchecked" in caplog.text


def test_another_archive_or_a_deleted_corpus_is_downloaded(corpus):
    url, archive, folder = corpus
    shutil.rmtree(download(url, folder))
    assert (download(url, folder) / "etc/dic").exists()
    pack(archive.with_name("d.tar.gz"), "second/file")
    assert download(url.replace("c.tar", "d.tar"), folder) == folder / "second"
    assert download(url, folder) == folder / "corpus"
