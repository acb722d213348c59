"""Telling a comment from a row of data that begins with `#`."""

import csv
import re
from collections.abc import Sequence
from typing import NamedTuple

_NUMBER = re.compile(r"[-+\N{MINUS SIGN}]?[.,]?\d[-+\d.,:eETZ ]*")  # or a time
_NO_NUMBER = re.compile(r"|#.*|nan|[-+]?inf|n/?a|null|none", re.IGNORECASE)
_SPREADSHEET_ERROR = re.compile(r"#(N/A|NAME\?|(DIV/0|VALUE|REF|NUM|NULL|SPILL|CALC)!)")


class Layout(NamedTuple):
    """How a CSV table is laid out.

    Attributes:
        separator: What stands between cells.
        width: How many columns the header has.
        numeric: The indices of the columns that must hold numbers.
        has_words: Whether those hold words instead, so that only its cells tell a row.
    """

    separator: str
    width: int
    numeric: tuple[int, ...]
    has_words: bool = False

    @classmethod
    def of(cls, separator: str, header: Sequence[str], names: Sequence[str]) -> "Layout":
        """For a table with this `separator` and `header`, of which `names` are read."""
        wanted = {name.lower() for name in names}
        numeric = tuple(place for place, name in enumerate(header) if name.lower() in wanted)
        return cls(separator, len(header), numeric)

    def cells(self, line: str) -> list[str]:
        """The cells of `line`, as if nothing in it were quoted but whole cells."""
        text = line[:100_000].replace("\0", "").strip(" ")
        text = text.replace('"', "") if text.count('"') % 2 else text
        row = next(csv.reader([text], delimiter=self.separator, skipinitialspace=True))
        return [cell.strip() for cell in row] or [""]

    def is_row(self, line: str) -> bool:
        """Whether `line` has numbers where a row does. Some may be lost, and the first cell odd."""
        cells = self.cells(line)
        if len(cells) <= max(self.numeric) or any(cells[self.width :]):
            return False
        numbers = [place for place in self.numeric if _NUMBER.fullmatch(cells[place].lstrip("# "))]
        others = set(self.numeric) - {0, *numbers}
        return bool(numbers) and all(_NO_NUMBER.fullmatch(cells[place]) for place in others)

    def has_number(self, line: str) -> bool:
        """Whether `line` has a number in any column that needs one."""
        cells = self.cells(line) + [""] * self.width
        return any(_NUMBER.fullmatch(cells[place]) for place in self.numeric)

    def is_whole_row(self, line: str) -> bool:
        """Whether `line` has a cell for each column, and numbers in the several that need one."""
        cells = self.cells(line)
        whole = len(cells) == self.width and len(self.numeric) > 1
        return whole and all(_NUMBER.fullmatch(cells[place]) for place in self.numeric)


class Comments(NamedTuple):
    """Skipped lines' numbers: `rows` that are commented out, and `doubtful` ones that may be."""

    rows: list[int]
    doubtful: list[int]


def without_comments(text: str, layout: Layout) -> tuple[str, Comments]:
    """`text` with its comments made empty lines, and those of them that hold numbers.

    A line that begins with `#` stays if, by the `layout`, it is a row with such a label.
    """
    comments = Comments([], [])
    if "#" not in text:
        return text, comments
    pieces = []
    done = 0
    line = 1
    plain = re.search(r"(?m)^ *[^#\s].*$", text)
    numbered = bool(plain and _NUMBER.fullmatch(layout.cells(plain[0])[0]))
    for match in re.finditer(r"(?m)^ *#.*$", text):
        line += text.count("\n", done, match.start())
        pieces.append(text[done : match.start()])
        done = match.end()
        if _is_data(match[0], line, layout, numbered, comments):
            pieces.append(match[0])
    return "".join([*pieces, text[done:]]), comments


def _is_data(text: str, line: int, layout: Layout, numbered: bool, comments: Comments) -> bool:
    """Judge a line that begins with `#`, and note it if it is a comment that holds a row.

    In a `numbered` table, the other rows begin with a number.
    """
    first, *others = layout.cells(text)
    if layout.has_words:
        return len(others) >= max(*layout.numeric, layout.width > 1)
    if _SPREADSHEET_ERROR.fullmatch(first):
        return True
    spaced = bool(re.match(r" *#+ ", text))
    number = bool(_NUMBER.fullmatch(first.lstrip("# ")))
    if 0 in layout.numeric:  # no label stands here
        if number and layout.is_row(text):
            comments.rows.append(line)
        return not (number or spaced) and layout.is_row(text)
    if spaced or (number and numbered):
        if layout.is_row(text):
            comments.doubtful.append(line)
        return False
    return layout.has_number(text)
