"""Numbers and lists, as a report words them."""

import math
from collections.abc import Iterable

from capture_ros.conformal import Proportion


def exactly(share: float) -> str:
    """A `share` that someone chose, as a percentage with all its digits."""
    return f"{100 * share:.10g}%"


def percent(share: float) -> str:
    """A measured `share`, with enough decimals that it is never rounded to 0% or 100%."""
    gap = min(share, 1 - share)
    if gap <= 0:
        return f"{share:.0%}"
    return f"{share:.{min(max(1, math.ceil(-math.log10(gap)) - 2), 6)}%}"


def at_most(share: float) -> str:
    """An upper bound on a `share`, rounded up to three significant digits."""
    unit = 10.0 ** (math.floor(math.log10(share)) - 2)
    return exactly(math.ceil(round(share / unit, 9)) * unit)


def interval(proportion: Proportion) -> str:
    """The 95% interval of a `proportion`."""
    return " to ".join(map(percent, proportion.interval()))


def measured(proportion: Proportion) -> str:
    """A `proportion` of one trial or more, with its count and its interval."""
    share = percent(proportion.hits / proportion.count)
    return f"{share} of {plural(proportion.count, 'case')} (95% interval: {interval(proportion)})"


def number(value: float) -> str:
    """A size or a limit, `value`, to three significant digits."""
    if not math.isfinite(value):
        return "unbounded"
    return f"{value:,.0f}" if 1e3 <= abs(value) < 1e9 else f"{value + 0.0:.3g}"


def named(names: Iterable[str], values: Iterable[float], joint: str = " ") -> str:
    """Each of `values` after its one of `names` and a `joint`, as in "x 0.5, y 2"."""
    pairs = zip(names, values, strict=True)
    return ", ".join(f"{name}{joint}{number(value)}" for name, value in pairs)


def plural(count: float, noun: str = "") -> str:
    """A whole `count`, and its `noun` if it has one."""
    return f"{count:,.0f} {noun}{'s' * (count != 1)}" if noun else f"{count:,.0f}"


def listed(names: Iterable[str]) -> str:
    """`names` as in "x, y and z"."""
    *first, last = [*names] or ["none"]
    return f"{', '.join(first)} and {last}" if first else last


def other_alpha(fitted: float, shown: float) -> list[str]:
    """A remark, if the miscoverage rate that is `shown` is not the `fitted` one."""
    return [
        f"This page is for alpha = {shown:g}. The fit's own is {fitted:g}, so the claim is only "
        f"for a robot that sets alpha to {shown:g}."
    ] * (fitted != shown)
