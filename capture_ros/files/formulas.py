"""Keeping a spreadsheet from running a name in our CSV output as a formula."""

import re

_FORMULA = r"['\s]*[-+=@]"


def as_text(cell: str) -> str:
    """`cell`, behind an apostrophe if it begins as a formula does."""
    return f"'{cell}" if re.match(_FORMULA, cell) else cell


def from_text(cell: str) -> str:
    """`cell` without the apostrophe that `as_text` may have given it."""
    return cell[1:] if re.match(f"'{_FORMULA}", cell) else cell
