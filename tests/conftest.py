"""Real patient data for the tests that need it, and the rule that CI skips nothing."""

import os
import tarfile
import tempfile
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import settings

ROOT = Path(__file__).parent.parent

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """data("eicu-demo") is that data set's folder. Archives are unpacked once, into .cache."""
    folder = Path(os.environ.get("WARDWATCH_DATA", ROOT / "../shared/data"))

    def find(name):
        if (folder / name).exists():
            return folder / name
        archive, unpacked = folder / f"{name}.tar.xz", ROOT / ".cache/data" / name
        if not archive.exists():
            pytest.skip(f"{name} is not in {folder}; set WARDWATCH_DATA")
        if not unpacked.exists():
            unpacked.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=unpacked.parent) as scratch:
                with tarfile.open(archive) as tar:
                    tar.extractall(scratch, filter="data")
                with suppress(OSError):  # another test process got there first
                    (Path(scratch) / name).rename(unpacked)
        return unpacked

    return find


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("WARDWATCH_NO_SKIPS"):
        report.outcome = "failed"
    return report
