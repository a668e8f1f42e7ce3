"""The data folder: its files, its lock and its backup."""

import fcntl
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import mkdtemp

from wardwatch.errors import WardwatchError

SHARED, CHECKPOINTS, VIEW, LOG = "shared.db", "checkpoints.db", "view.db", "log.db"


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keep other servers out. The lock ends with the process, however that ends."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    descriptor = os.open(folder / "lock", os.O_CREAT | os.O_RDWR, 0o600)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise WardwatchError(
                f"another server is using {folder}: stop it, or choose another --data-dir"
            ) from None
        yield
    finally:
        os.close(descriptor)


def back_up(folder: Path, target: Path) -> None:
    """Copy a data folder, even one in use, to a new folder that a server can start from."""
    if not (folder / LOG).exists():
        raise WardwatchError(f"{folder} is not the data folder of a server without Kafka")
    if target.exists() and any(target.iterdir()):
        raise WardwatchError(f"{target} is not empty; name a new folder")
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = Path(mkdtemp(prefix=f"{target.name}.unfinished-", dir=target.parent))
    # Each file is at least as new as the one before, which is all that recovery needs.
    for name in (SHARED, CHECKPOINTS, VIEW, LOG):
        (draft / name).touch(mode=0o600)
        try:
            with (
                closing(sqlite3.connect(folder / name)) as source,
                closing(sqlite3.connect(draft / name)) as copy,
            ):
                source.backup(copy)
        except sqlite3.Error as error:
            raise WardwatchError(f"could not copy {name} into {draft}: {error}") from None
    draft.rename(target)
