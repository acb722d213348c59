"""Tables as CSV text, with every number in full."""

import csv
import io
from collections.abc import Iterable, Sequence

from capture_ros.arrays import Array


def csv_rows(rows: Iterable[Iterable[object]]) -> str:
    """Rows of anything."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue()


def csv_numbers(columns: Sequence[Array]) -> str:
    """Columns of numbers, several times as fast."""
    import pyarrow.csv

    table, out = pyarrow.table({str(at): one for at, one in enumerate(columns)}), io.BytesIO()
    pyarrow.csv.write_csv(table, out, pyarrow.csv.WriteOptions(include_header=False))
    return out.getvalue().decode()
