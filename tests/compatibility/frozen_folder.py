"""Packs a folder of recipes and their runs, and unpacks it as if the release had run there.

Tables and stamps hold absolute paths. Stamps and manifests hold fingerprints of those tables, and
of the audio's paths and dates. So unpacking rewrites both. The fingerprints' formulas are written
out here, apart from the package: a change to the package's own must fail the tests.
"""

import hashlib
import io
import json
import sys
import tarfile

ARCHIVE = "recipes.tar.xz"
_ROOT, _PYTHON = b"/FROZEN_FOLDER", b"/FROZEN_PYTHON"
_FINGERPRINTS = "fingerprints.json"
_SETS = ("train", "dev", "test")


def _contents(folder):
    files = [path for path in sorted(folder.iterdir()) if path.is_file()]
    listed = [(path.name, hashlib.sha256(path.read_bytes()).hexdigest()) for path in files]
    return hashlib.sha256(json.dumps(listed).encode()).hexdigest()[:16]


def _dates(paths):
    files = sorted((path for path in paths if path.is_file()), key=str)
    lines = (f"{path} {path.stat().st_size} {path.stat().st_mtime_ns}\n" for path in files)
    return hashlib.sha256("".join(lines).encode()).hexdigest()[:16]


def _fingerprints(root):
    """All those that depend on where and when the files were written."""
    return {
        "speech": _dates(root.glob("speech/**/*")),
        "spellings": _dates(root.glob("spellings/*")),
        **{f"{name} audio": _dates(root.glob(f"speech/audio/{name}*")) for name in _SETS},
        **{f"{name} tables": _contents(root / "custom/data" / name) for name in _SETS},
    }


def _is_for_people(path):
    return path.name == "report.html" or "__pycache__" in path.parts or "log" in path.parts[:-1]


def pack(root, release):
    """Write the release's archive, without logs, reports or this machine's paths."""
    fingerprints = _fingerprints(root)
    stamps = "".join(path.read_text() for path in root.rglob("stamp.json"))
    if unknown := [name for name, value in fingerprints.items() if value not in stamps]:
        sys.exit(f"this release has other formulas for the fingerprints of {unknown}")
    (root / _FINGERPRINTS).write_text(json.dumps(fingerprints))
    with tarfile.open(release / ARCHIVE, "w:xz") as archive:
        for path in sorted(root.rglob("*")):
            if _is_for_people(name := path.relative_to(root)):
                continue
            entry, content = tarfile.TarInfo(str(name)), b""
            entry.mode = path.stat().st_mode & 0o755
            if path.is_dir():
                entry.type = tarfile.DIRTYPE
            else:
                content = path.read_bytes().replace(bytes(root), _ROOT)
                content = content.replace(sys.executable.encode(), _PYTHON)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))


def unpack(release, root):
    """Fill the empty folder `root`."""
    with tarfile.open(release / ARCHIVE) as archive:
        archive.extraction_filter = getattr(tarfile, "data_filter", None)  # From Python 3.11.4.
        archive.extractall(root)
    files = [path for path in root.rglob("*") if path.is_file()]
    moved = _replace(files, {_ROOT: bytes(root), _PYTHON: sys.executable.encode()})
    for path in (*root.rglob("stamp.json"), *root.rglob("pyspeech-manifest.json")):
        _relist(path, moved)
    before, now = json.loads((root / _FINGERPRINTS).read_text()), _fingerprints(root)
    _replace(root.rglob("stamp.json"), {before[key].encode(): now[key].encode() for key in before})
    return root


def _relist(path, moved):
    """Update the fingerprints that a manifest or a stamp lists for the files in `moved`."""
    record = json.loads(path.read_text())
    listed = record.get("facts", record).get("files", {})
    if stale := [name for name in listed if path.parent / name in moved]:
        for name in stale:
            content = (path.parent / name).read_bytes()
            listed[name] = f"{len(content)} {hashlib.sha256(content).hexdigest()[:16]}"
        path.write_text(json.dumps(record))


def _replace(files, replacements):
    """Give the files that changed."""
    rewritten = set()
    for path in files:
        changed = content = path.read_bytes()
        for old, new in replacements.items():
            changed = changed.replace(old, new)
        if changed != content:
            path.write_bytes(changed)
            rewritten.add(path)
    return rewritten
