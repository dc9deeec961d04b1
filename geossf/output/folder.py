"""A results folder, which appears whole and never replaces a file that geossf did not write."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from geossf.errors import InputError, listing

LEDGER = ".geossf.json"  # the checksum of each file that geossf wrote here


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def check_free(folder: Path, names: Iterable[str]) -> None:
    """Refuse a folder where any of these names is taken by something of the user's."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. The results need a folder.")
    ours = _ours(folder)
    if taken := [name for name in names if (folder / name).exists() and name not in ours]:
        raise InputError(
            f"{folder} holds {listing(taken)}, which geossf did not write or which has been "
            "changed since. Move it, or choose another folder."
        )


@contextmanager
def results_folder(folder: Path) -> Iterator[Path]:
    """Yield an empty draft folder. Its files replace the earlier results once all are written."""
    try:
        exists = folder.is_dir()
        folder.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".geossf-", dir=folder if exists else folder.parent) as work:
            draft = Path(work, "results")
            draft.mkdir()
            yield draft
            written = {path.name: checksum(path) for path in sorted(draft.iterdir())}
            (draft / LEDGER).write_text(json.dumps(written, indent=1))
            check_free(folder, written)
            if not exists:
                draft.rename(folder)
                return
            stale = _ours(folder) - written.keys()
            for name in (*written, LEDGER):  # only renames from here, which need no space
                (draft / name).replace(folder / name)
            for name in stale:
                (folder / name).unlink()
    except OSError as error:
        raise InputError(f"Cannot write {folder}: {error.strerror or error}.") from error


def _ours(folder: Path) -> set[str]:
    try:
        ledger = dict(json.loads((folder / LEDGER).read_bytes()))
    except (OSError, ValueError, TypeError):
        return set()
    files = (path for path in folder.iterdir() if path.name in ledger and path.is_file())
    return {path.name for path in files if checksum(path) == ledger[path.name]}
