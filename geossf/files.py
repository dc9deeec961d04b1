"""Writing a file so that it appears whole or not at all."""

from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory

from geossf.errors import InputError


@contextmanager
def whole_file(path: str | PathLike[str]) -> Iterator[Path]:
    """Yield a draft to write to, which becomes `path` only if the writing succeeds.

    Side-car files written beside the draft, as a Shapefile's are, move with it.
    """
    path = Path(path)
    try:
        with TemporaryDirectory(prefix=".geossf-", dir=path.parent) as folder:
            yield Path(folder, path.name)
            for written in Path(folder).iterdir():
                written.replace(path.parent / written.name)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error
