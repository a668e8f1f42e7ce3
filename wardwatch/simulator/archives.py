"""Data sets that keep one small file per stay: in a folder, an archive, or alone."""

import tarfile
from collections.abc import Iterator
from pathlib import Path

from wardwatch.errors import WardwatchError

MAX_FILE_BYTES = 64 * 2**20


def is_archive(path: Path) -> bool:
    return path.is_file() and bool({".tar", ".tgz"} & set(path.suffixes))


def stay_files(path: Path, suffix: str) -> Iterator[tuple[Path, bytes]]:
    """The name and content of each file with this suffix. Nothing is unpacked to disk."""
    if not is_archive(path):
        for file in _listed(path, suffix):
            _check_size(file, file.stat().st_size)
            yield file, file.read_bytes()
        return
    try:
        with tarfile.open(path, "r|*") as archive:
            for member in archive:
                name = Path(member.name)
                if member.isfile() and _wanted(name, suffix):
                    _check_size(name, member.size)
                    if content := archive.extractfile(member):
                        yield name, content.read()
    except (tarfile.TarError, EOFError) as error:
        raise WardwatchError(f"{path} is not a whole tar archive: {error}") from None


def first_name(archive: Path, suffixes: tuple[str, ...]) -> Path | None:
    """The first stay's file in an archive, passing over licences and the like."""
    try:
        with tarfile.open(archive, "r|*") as members:
            names = (Path(member.name) for member in members)
            return next((n for n in names if n.suffix in suffixes and n.stem[-1].isdigit()), None)
    except (tarfile.TarError, EOFError) as error:
        raise WardwatchError(f"{archive} is not a whole tar archive: {error}") from None


def count_files(path: Path, suffix: str) -> int | None:
    """None for an archive, which would have to be read twice."""
    return None if is_archive(path) else len(_listed(path, suffix))


def _listed(path: Path, suffix: str) -> list[Path]:
    if not path.is_dir():
        return [path]
    return sorted((file for file in path.rglob("*") if _wanted(file, suffix)), key=str)


def _wanted(file: Path, suffix: str) -> bool:
    return file.suffix.lower() == suffix and not file.name.startswith(".")


def _check_size(file: Path, size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise WardwatchError(f"{file} is over the limit of {MAX_FILE_BYTES >> 20} MB for one stay")
