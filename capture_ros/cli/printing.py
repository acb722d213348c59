"""Tables as CSV text, with every number in full, and no name that a spreadsheet would run."""

import csv
import io
from collections.abc import Iterable, Sequence

import pandas as pd

from capture_ros.arrays import Array
from capture_ros.files.formulas import as_text


def csv_rows(rows: Iterable[Iterable[object]]) -> str:
    """CSV of `rows` of words and numbers."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(
        [as_text(cell) if isinstance(cell, str) else cell for cell in row] for row in rows
    )
    return text.getvalue()


def csv_table(table: pd.DataFrame) -> str:
    """CSV of a `table` of numbers and of our own words, under a header of the user's names."""
    return csv_rows([table.columns]) + table.to_csv(index=False, header=False)


def csv_numbers(columns: Sequence[Array]) -> str:
    """CSV of `columns` (n,) of numbers, with no header. It is several times as fast as pandas."""
    import pyarrow.csv

    table = pyarrow.table({str(index): column for index, column in enumerate(columns)})
    out = io.BytesIO()
    pyarrow.csv.write_csv(table, out, pyarrow.csv.WriteOptions(include_header=False))
    return out.getvalue().decode()
