"""Recognising the kinds of file that we write, so that none replaces a file of another kind."""

import csv
import gzip
import re
import zlib
from enum import Enum
from itertools import islice
from pathlib import Path

from capture_ros.files.formulas import from_text

_HEAD_BYTES = 1024
_PARQUET = b"PAR1"
_GZIP = b"\x1f\x8b"
CERTIFIED_HEADING = "# Written by capture certify."


class Kind(str, Enum):
    """Each value completes the sentence "This file is ..."."""

    REGIONS = "a fitted file of regions"
    ROA = "a fitted file of a verifier"
    BANDS = "a fitted file of bands"
    LOG = "a simulated log"
    STARTS = "a table of suggested starts"
    SUMMARY = "a demo's summary"
    REPORT = "a report"
    PARAMS = "a file of certified parameters"
    PNG = "a PNG picture"
    PDF = "a PDF document"
    SVG = "an SVG picture"
    GIF = "a GIF animation"
    MCAP = "an MCAP bag"
    OTHER = "of the kind that is written here"


# Only a file's beginning counts, so that a fit can replace one that was cut short or damaged.
_FITTED = rb'PK\x03\x04.*"format": "capture_ros/%b"'
_SIGNATURES = {
    Kind.REGIONS: _FITTED % b"regions",
    Kind.ROA: _FITTED % b"roa",
    Kind.BANDS: _FITTED % b"bands",
    Kind.SUMMARY: rb'\{\s*"demo":',
    Kind.REPORT: rb'<!DOCTYPE html>.*<meta name="generator" content="capture_ros ',
    Kind.PARAMS: re.escape(CERTIFIED_HEADING.encode()),
    Kind.PNG: rb"\x89PNG",
    Kind.PDF: rb"%PDF-",
    Kind.SVG: rb"(<\?xml.*)?<svg",
    Kind.GIF: rb"GIF8",
    Kind.MCAP: rb"\x89MCAP",
}


def kind_of(path: Path) -> Kind:
    """The kind of the file at `path`, by its contents. Raises OSError if it cannot be read."""
    head = _head(path).replace(b"\0", b"")  # NumPy stores a fitted file's header as UTF-32
    for kind, signature in _SIGNATURES.items():
        if re.match(signature, head, re.DOTALL):
            return kind
    corner = "\n".join(",".join(row[:2]) for row in _first_rows(path, 2))
    if re.fullmatch(r"episode,t\n\d+,0\.0", corner):  # a robot's own clock seldom reads zero
        return Kind.LOG
    if corner.startswith("episode,") and _has_a_row_for_each_start(path):
        return Kind.STARTS
    return Kind.OTHER


def columns_of(path: Path) -> list[str]:
    """The header of the log or table of starts at `path`, or nothing for another file."""
    return [from_text(name) for row in _first_rows(path, 1) for name in row]


def _head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_HEAD_BYTES)


def _first_rows(path: Path, count: int) -> list[list[str]]:
    """The header and rows of a table, as we write one. There are none in any other file."""
    try:
        if _head(path).startswith(_PARQUET):
            return _first_parquet_rows(path)[:count]
        opener = gzip.open if _head(path).startswith(_GZIP) else open
        with opener(path, "rt", encoding="utf-8", newline="") as file:
            lines = iter(lambda: file.readline(1_000_000), "")
            return list(islice(csv.reader(lines), count))
    except (ValueError, csv.Error, EOFError, gzip.BadGzipFile, zlib.error):
        return []


def _first_parquet_rows(path: Path) -> list[list[str]]:
    from pyarrow import parquet

    with parquet.ParquetFile(path) as file:
        first = [row for batch in islice(file.iter_batches(1), 1) for row in batch.to_pylist()]
        return [file.schema_arrow.names, *([*map(str, row.values())] for row in first)]


def _has_a_row_for_each_start(path: Path) -> bool:
    """The log of the runs may have the same header, but it has many rows for each episode."""
    seen = set()
    with path.open("rb") as file:
        for line in islice(file, 1, None):
            episode = line.partition(b",")[0]
            if episode in seen or not episode.startswith((b"training-", b"calibration-")):
                return False
            seen.add(episode)
    return True
