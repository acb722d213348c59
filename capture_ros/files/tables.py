"""CSV and Parquet tables, as programs write them and as people save them."""

import csv
import io
import logging
import re
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from capture_ros.arrays import Array
from capture_ros.errors import InputError
from capture_ros.files.comments import Comments, Layout, without_comments
from capture_ros.files.disk import read_text
from capture_ros.files.formulas import from_text
from capture_ros.files.units import SI, stated_unit

_SEPARATORS = ",;\t| "
_LINES_ABOVE_HEADER = 100
_MAX_MB = 1000
_KINDS = "CSV in UTF-8, as .csv.gz or as .parquet"
_MAX_PARQUET_ROWS = 20_000_000
_TOTAL = r"((\S+ )?(sub-?)?totals?|sum|summe|gesamt)\W*(\(.*\))?"
_SUMMARY = rf"{_TOTAL}|(average|avg|mean|median)\W*"
_logger = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Table:
    """Named columns, which are found in any letter case.

    Attributes:
        source: The file, or else a name for messages.
        cells: Columns numbered from 0. Rows are indexed by their line in the file, if any.
        header: The columns' names.
    """

    source: object
    cells: pd.DataFrame
    header: tuple[str, ...]

    @classmethod
    def of(cls, source: object, columns: Any) -> "Table":
        """From `columns`: a DataFrame, whose named index counts too, or a mapping of them.

        Raises InputError, which blames `source`, if they do not make a table.
        """
        try:
            frame = columns if isinstance(columns, pd.DataFrame) else pd.DataFrame(dict(columns))
        except (TypeError, ValueError) as error:
            raise InputError(f"{source}: is not a table of columns ({error})") from error
        frame = frame.reset_index(
            [name for name in frame.index.names if name not in [None, *frame]]
        )
        cells = frame.set_axis(range(frame.shape[1]), axis=1).set_axis(range(1, len(frame) + 1))
        return cls(source, cells, tuple(str(name).strip() for name in frame.columns))

    def take(self, rows: Array) -> "Table":
        """The `rows` at these indices or under this mask, which keep their line numbers."""
        return Table(self.source, self.cells.iloc[rows], self.header)

    def without_units(self, names: Sequence[str]) -> "Table":
        """With a heading such as `x (m)` changed to `x`, for each of `names` that has no column.

        Raises InputError if the unit is not an SI one.
        """
        header = list(self.header)
        for place, name, unit in _with_units(self.header, names):
            if unit and not re.fullmatch(SI, unit):
                raise InputError(
                    f"{self.source}: column '{header[place]}' is in {unit}; give it in SI units, "
                    f"such as metres and radians, and call it '{name}'"
                )
            header[place] = name
        return Table(self.source, self.cells, tuple(header))

    def __len__(self) -> int:
        return len(self.cells)

    def __contains__(self, name: str) -> bool:
        return name.lower() in map(str.lower, self.header)

    def column(self, name: str) -> pd.Series:
        """The cells under `name`, without outer spaces; blank ones are NaN.

        Raises InputError if no column has that name, or two do.
        """
        exact = [index for index, heading in enumerate(self.header) if heading == name]
        places = exact or [
            index for index, heading in enumerate(self.header) if heading.lower() == name.lower()
        ]
        if len(places) != 1:
            problem = "appears twice; remove one" if places else "is missing; add it"
            raise InputError(f"{self.source}: column '{name}' {problem}")
        cells = self.cells[places[0]]
        if pd.api.types.is_any_real_numeric_dtype(cells):
            return cells
        cells = cells.astype("string").str.strip()
        return cells.mask(cells == "")

    def numbers(self, names: Sequence[str], may_be_blank: bool = False) -> Array:
        """The numbers (rows, names) under `names`. Blank cells are NaN, if they `may_be_blank`.

        Raises InputError for a missing column, or any other cell that is not a finite number.
        """
        values = np.empty((len(self), len(names)))
        for index, name in enumerate(names):
            cells = self.column(name)
            values[:, index] = self._parse(name, cells)
            bad = ~np.isfinite(values[:, index]) & ~(cells.isna().to_numpy() & may_be_blank)
            if bad.any():
                raise self.fault(int(bad.argmax()), name, "give a finite number")
        return values

    def fault(self, row: int, name: str, mend: str) -> InputError:
        """An error that names the cell at index `row` under `name`, its value, and the `mend`."""
        cell = self.column(name).iloc[row]
        problem = "is empty" if pd.isna(cell) else f"is '{cell}'"
        number = self.cells.index[row]
        place = f"line {number}" if isinstance(self.source, Path) else f"row {number - 1}"
        return InputError(f"{self.source}, {place}: column '{name}' {problem}; {mend}")

    def labelled(self, pattern: str) -> Array:
        """Whether each row has a cell that matches `pattern`, unlike the rows beside it.

        A word that fills several rows in turn names an episode or a mode.
        """
        is_labelled = np.zeros(len(self), bool)
        for place in range(len(self.header)):
            if self.cells[place].dtype.kind == "O":
                codes, words = pd.factorize(self.cells[place].astype(str).fillna(""))
                matches = np.asarray(words.str.strip().str.fullmatch(pattern, case=False), bool)
                changes = np.diff(codes, prepend=-1, append=-1) != 0
                is_labelled |= matches[codes] & changes[:-1] & changes[1:]
        return is_labelled

    def _parse(self, name: str, cells: pd.Series) -> Array:
        if not pd.api.types.is_any_real_numeric_dtype(cells):
            commas = cells.str.contains(",", na=False).to_numpy(bool)
            grouped = cells[commas].str.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}")
            if commas.any() and (grouped.all() or cells.str.contains(r"\.", na=False).any()):
                mend = "the comma may be decimal or group thousands, so write plain numbers"
                raise self.fault(int(commas.argmax()), name, mend)
            plain = cells.str.replace(",", ".").str.replace("\N{MINUS SIGN}", "-")
            cells = pd.to_numeric(plain, errors="coerce")
        return cells.to_numpy(dtype=float, na_value=np.nan)


def _with_units(header: Sequence[str], names: Sequence[str]) -> Iterator[tuple[int, str, str]]:
    """The place, name and unit of each heading that stands for one of `names` that is missing."""
    plain = {name.lower() for name in names} & {heading.lower() for heading in header}
    for name in names:
        if name.lower() in plain:
            continue
        for place, heading in enumerate(header):
            if heading.lower() not in plain and (unit := stated_unit(heading, name)) is not None:
                yield place, name, unit


def _find_header(lines: list[str], names: Sequence[str]) -> tuple[int, str, tuple[str, ...]]:
    """The line and separator that give the most of `names`, and that line's cells."""
    wanted = {name.lower() for name in names}
    candidates = []
    for number, line in enumerate(lines):
        for separator in _SEPARATORS:
            text = line[:100_000].replace("\0", "").strip("\r\n ")
            cells = _headings(text.lstrip("# "), separator)
            plain = wanted & {cell.lower() for cell in cells}
            named = len(plain) + len({name for _, name, _ in _with_units(cells, names)})
            # A title or comment may mention every name, so a plain header wins a tie.
            rank = (named, len(plain), separator != " ", not text.startswith("#"))
            candidates.append((rank, (number, separator, cells)))
    return max(candidates, key=lambda candidate: candidate[0])[1]


def _headings(line: str, separator: str) -> tuple[str, ...]:
    """The cells of a header. Between spaces, a unit in brackets stays with its name."""
    if separator == " ":
        line = re.sub(r" (?=[(\[]\S*[)\]])", "", line)
    row = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    return tuple(from_text(cell.strip()) for cell in row)


def is_parquet(path: Path) -> bool:
    """Whether the suffix of `path` is one of Parquet's."""
    return path.suffix.lower() in (".parquet", ".pq")


def _read_parquet(path: Path) -> Table:
    from pyarrow import parquet

    try:
        with parquet.ParquetFile(path) as file:
            if file.metadata.num_rows > _MAX_PARQUET_ROWS:
                raise InputError(f"{path}: has over {_MAX_PARQUET_ROWS:,} rows; split it")
            return Table.of(path, file.read().to_pandas(ignore_metadata=True))
    except InputError:
        raise
    except Exception as error:  # its metadata is JSON and UTF-8, which have errors of their own
        raise InputError(f"{path}: cannot be read as Parquet ({error})") from error


def _read_csv(path: Path, names: Sequence[str], has_words: bool) -> tuple[Table, Comments]:
    text = read_text(path, _MAX_MB, _KINDS).replace("\r\n", "\n").replace("\r", "\n")
    lines = text.split("\n", _LINES_ABOVE_HEADER)[:_LINES_ABOVE_HEADER]
    number, separator, header = _find_header(lines, names)
    header = Table(path, pd.DataFrame(), header).without_units(names).header
    missing = [name for name in names if name.lower() not in map(str.lower, header)]
    if missing:
        raise InputError(
            f"{path}: no column {', '.join(map(repr, missing))}; "
            f"the header must name {', '.join(names)}"
        )
    layout = Layout.of(separator, header, names)._replace(has_words=has_words)
    for above, line in enumerate(lines[:number]):
        if not line.lstrip().startswith("#") and layout.is_whole_row(line):
            raise InputError(f"{path}, line {above + 1}: is a row above the header; move it below")
    # Lines above the header become empty ones, so that pandas counts lines as the file does.
    text = "\n" * (number + 1) + text[sum(len(line) + 1 for line in lines[: number + 1]) :]
    rows, comments = without_comments(text, layout)
    cells = _cells(path, rows, layout).dropna(how="all")
    extra = cells[len(header)].dropna()
    if extra.size:
        raise InputError(
            f"{path}, line {extra.index[0]}: more cells than the header's {len(header)}; "
            "with decimal commas, separate the cells by ';'"
        )
    return Table(path, cells, header), comments


def _cells(path: Path, rows: str, layout: Layout) -> pd.DataFrame:
    """A column more than the header has, indexed by the line at which each row begins."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", pd.errors.DtypeWarning)
            cells = pd.read_csv(
                io.BytesIO(rows.encode()),
                sep=layout.separator,
                names=range(layout.width + 1),
                skipinitialspace=True,
                skip_blank_lines=False,
                keep_default_na=False,
                na_values=[""],
            )
    except (pd.errors.ParserError, pd.errors.EmptyDataError) as error:
        raise InputError(
            f"{path}: {str(error).strip()}; give each row one cell a column"
        ) from error
    if len(cells) >= rows.count("\n") + (not rows.endswith("\n")):
        return cells.set_axis(cells.index + 1)
    # A quoted cell runs over several lines: a long note, or else a stray quotation mark.
    lines = rows.split("\n")
    begins = [1]
    for row in cells.itertuples(index=False):
        first = begins[-1]
        last = first + sum(cell.count("\n") for cell in row if isinstance(cell, str))
        if last > first and sum(map(layout.is_row, lines[first - 1 : last])) > 1:
            raise InputError(
                f"{path}, line {first}: a quotation mark joins this row to the next; remove it"
            )
        begins.append(last + 1)
    return cells.set_axis(begins[:-1])


def _read(path: Path, names: Sequence[str], has_words: bool = False) -> tuple[Table, Comments]:
    """The table whose header holds `names`, without titles, comments and empty rows."""
    if is_parquet(path):
        return _read_parquet(path).without_units(names), Comments([], [])
    return _read_csv(path, names, has_words)


def _report_skipped(source: object, lines: Sequence[int], what: str) -> None:
    if len(lines):
        more = f", and {len(lines) - 1:,} more like it" * (len(lines) > 1)
        _logger.warning("%s, line %d: skipped %s%s", source, lines[0], what, more)


def read_table(path: Path, names: Sequence[str]) -> Table:
    """A log's rows, from the CSV or Parquet file at `path` whose header holds `names`.

    Totals, and rows that are commented out, are skipped and reported. Raises InputError for a file
    that is not such a table.
    """
    table, comments = _read(path, names)
    _report_skipped(path, sorted(comments.rows + comments.doubtful), "a row behind a '#'")
    return without_summaries(table)


def without_summaries(table: Table) -> Table:
    """`table` less its rows of totals or averages, which are reported."""
    summaries = table.labelled(_SUMMARY)
    _report_skipped(table.source, table.cells.index[summaries], "a row of totals or averages")
    return table.take(~summaries) if summaries.any() else table


def read_queries(path: Path, names: Sequence[str]) -> Table:
    """Rows that each get an answer, from the table at `path` whose header holds `names`.

    Raises InputError for a file that is not such a table, or a line that may or may not be a query.
    """
    table, comments = _read(path, names)
    if comments.doubtful:
        raise InputError(
            f"{path}, line {comments.doubtful[0]}: may be a row or a comment; "
            "remove the '#', or the line"
        )
    totals = table.cells.index[table.labelled(_TOTAL)]
    if len(totals):
        raise InputError(f"{path}, line {totals[0]}: is a row of totals; remove it, or rename it")
    _report_skipped(path, comments.rows, "a row behind a '#'")
    return table


def read_words(path: Path, names: Sequence[str]) -> Table:
    """Every row of the table at `path`, whose columns `names` hold words; even one behind a '#'.

    Raises InputError for a file that is not such a table.
    """
    return _read(path, names, has_words=True)[0]
