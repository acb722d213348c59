"""Tables as CSV text, with every number in full, and no name that a spreadsheet would run."""

import csv
import io
from collections.abc import Iterable, Sequence

import pandas as pd

from capture_ros.arrays import Array
from capture_ros.files.formulas import as_text


def csv_rows(rows: Iterable[Iterable[object]]) -> str:
    """Rows of anything."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(
        [as_text(cell) if isinstance(cell, str) else cell for cell in row] for row in rows
    )
    return text.getvalue()


def csv_table(table: pd.DataFrame) -> str:
    """A table of numbers and of our own words, under a header that may hold a user's names."""
    return csv_rows([table.columns]) + table.to_csv(index=False, header=False)


def csv_numbers(columns: Sequence[Array]) -> str:
    """Columns of numbers, several times as fast."""
    import pyarrow.csv

    table, out = pyarrow.table({str(at): one for at, one in enumerate(columns)}), io.BytesIO()
    pyarrow.csv.write_csv(table, out, pyarrow.csv.WriteOptions(include_header=False))
    return out.getvalue().decode()
