"""The units that a table's headings state, as in `x (m)`, `x [m]` and `x_m`."""

import re
from collections.abc import Iterator

# The seconds in each unit of time, by a pattern for its spellings.
_TIMES = {
    "s|secs?|seconds?": 1.0,
    "ms|msecs?|millis(econds?)?": 1e-3,
    "[uµμ]s|[uµμ]secs?|micros(econds?)?": 1e-6,
    "ns|nsecs?|nanos(ec|econds?)?": 1e-9,
    "min|minutes?": 60.0,
    "h|hours?": 3600.0,
}
RADIANS = "rads?|radians?"
_FACTOR = rf"(1|m|met(re|er)s?|{RADIANS}|s|secs?|seconds?|n|nm|kg|v|a|pa|w|j|hz)(\^?-?[123]|[²³])?"
SI = rf"-|mps2?|radps|{_FACTOR}([ ./·*_]{_FACTOR})*"
_NOT_SI = r"([cmk]m|ft|in|deg(rees?)?|°)([/_]s)?|dps|rpm|km/h|kph|mph|%|kn|mn"
_BRACKETED = re.compile(r"(?P<name>.+?)\s*[(\[{](?P<unit>[^(\[{]*)[)\]}]")
_SEPARATOR = re.compile(r" in |[\s_/,]+")
_KNOWN = re.compile("|".join([SI, _NOT_SI, *_TIMES]))
_SUBSCRIPT = re.compile(r"[-1savwj]\d?")  # x_1 and x_v are seldom x


def seconds_in(unit: str) -> float | None:
    """How many seconds one `unit` is, or None if it is not a unit of time."""
    return next((size for form, size in _TIMES.items() if re.fullmatch(form, unit)), None)


def with_units(heading: str) -> Iterator[tuple[str, str]]:
    """Each way to read `heading` as a name and then a unit, both in lower case.

    Whatever is in brackets counts as a unit. Without brackets, only known units do.
    """
    heading = heading.lower()
    if match := _BRACKETED.fullmatch(heading):
        yield match["name"], match["unit"].strip()
    for gap in _SEPARATOR.finditer(heading, 1):
        if _KNOWN.fullmatch(heading, gap.end()):
            yield heading[: gap.start()], heading[gap.end() :]


def stated_unit(heading: str, name: str) -> str | None:
    """The unit, if `heading` is a state's or an action's `name` and then a unit. Else None."""
    if not heading.lower().startswith(name.lower()):  # spares a wide table most of the work
        return None
    for before, unit in with_units(heading):
        is_subscript = _SUBSCRIPT.fullmatch(unit) and not _BRACKETED.fullmatch(heading)
        if before == name.lower() and not is_subscript:
            return unit
    return None
