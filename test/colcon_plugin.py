"""What pytest needs under `colcon test`."""

import os
import re
from importlib.util import find_spec
from pathlib import Path

import pytest

# The workspace recipe leaves these out, so a test that fails for want of one is skipped.
# For each, the file that installs it, and what the product says when it is missing.
_OPTIONAL = {
    "torch": ("train.txt", "pip install torch"),
    "crepes": ("test.txt", None),
    "mapie": ("test.txt", None),
    "distributed": ("test.txt", "needs Dask"),
}


def pytest_configure():
    """Under `./run`, subprocesses use the checkout, not the older copy that colcon puts first."""
    checkout, paths = Path(__file__).resolve().parent.parent, os.environ["PYTHONPATH"].split(":")
    os.environ["PYTHONPATH"] = ":".join(sorted(paths, key=lambda path: Path(path) != checkout))


def _skip_if_missing(report):
    for name, (file, complaint) in _OPTIONAL.items():
        signs = "|".join(filter(None, [f"No module named '{name}'", complaint]))
        if report.failed and not find_spec(name) and re.search(signs, report.longreprtext):
            reason = f"Skipped: needs {name}; pip install -r requirements/{file}"
            report.outcome, report.longrepr = "skipped", (report.fspath, 0, reason)


@pytest.hookimpl(hookwrapper=True)
def pytest_make_collect_report():
    _skip_if_missing((yield).get_result())


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    _skip_if_missing((yield).get_result())
