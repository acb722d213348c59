"""The shield and the planner in BARN's obstacle courses, on bases fitted from ten-minute logs.

  planner   The planner, with no map.
  shield    A careless follower: behind the shield, alone, and behind Nav2's rule as shipped.
  follower  The same beside each rival, which is tuned first.
  cost      What the shield adds to the follower's time, in the runs where that is safe alone.
  grip      The floor loses half its grip in mid-run.
  stops     How often the stop tube holds a real stop, and its size.
  timing    Milliseconds for a step, on one core.
  margins   Only on request: the planner behind fixed margins.

The rover-* bases are in PyBullet, and were kept out of all tuning. The rest are planar.
Finished runs are kept in --cache, for as long as the code that they depend on is unchanged.
"""

import argparse
import math
from collections.abc import Sequence
from itertools import chain
from typing import Any

from benchmarks._barn import tables
from benchmarks._barn.methods import Method
from benchmarks._barn.options import add_options, chosen
from benchmarks._barn.runs import count, run_all
from benchmarks._barn.stops import interrupt
from benchmarks._barn.timing import step_times
from benchmarks._barn.tuning import CAP, NAV2, tuned
from benchmarks._common import parser, run_parts
from capture_ros.errors import InputError

Rows = list[dict[str, Any]]
_MARGINS = 0.03, 0.1  # m
_TIMED_WORLDS = 10
_ALONE, _SHIELD, _PLANNER = map(Method, ("alone", "shield", "planner"))


def _by_base(
    options: argparse.Namespace, method: Method, halve_at: float = math.inf, **how: Any
) -> dict[str, list[Any]]:
    """The runs of `method` on each base, and on "all"."""
    return _each_its_own(options, [method] * len(options.bases), halve_at, **how)


def _each_its_own(
    options: argparse.Namespace, methods: Sequence[Method], halve_at: float = math.inf, **how: Any
) -> dict[str, list[Any]]:
    setup, worlds = chosen(options)
    setup = setup._replace(conditions=setup.conditions._replace(grip_halves_at=halve_at))
    entries = list(zip(options.bases, methods, strict=True))
    runs = run_all(setup, entries, worlds, options.repeats, **how)
    return {**dict(zip(options.bases, runs, strict=True)), "all": list(chain(*runs))}


def planner(options: argparse.Namespace) -> Rows:
    """A row for each base."""
    found = _by_base(options, _PLANNER)
    return [{"base": base, **tables.scores(runs)} for base, runs in found.items()]


def margins(options: argparse.Namespace) -> Rows:
    """A row for each margin and base."""
    return [
        {"base": base, "margin m": margin, **tables.scores(runs)}
        for margin in _MARGINS
        for base, runs in _by_base(options, Method.of("planner", margin=margin)).items()
    ]


def shield(options: argparse.Namespace) -> Rows:
    """As `follower`, with only the rivals that need no tuning."""
    return _compared(options, {})


def follower(options: argparse.Namespace) -> Rows:
    """A row for each base and filter. Each is timed against the shield, where both arrive."""
    setup, worlds = chosen(options, "tuning")
    bases = options.bases
    singly = [[base] for base in bases]
    *each, once = tuned(setup, NAV2, [*singly, bases], worlds)
    contenders = {
        "Nav2, tuned once": [once] * len(bases),
        "Nav2, tuned for each": each,
        "cap, tuned for each": tuned(setup, CAP, singly, worlds),
        **{f"fixed {one} m": [Method.of("shield", margin=one)] * len(bases) for one in _MARGINS},
    }
    return _compared(options, contenders)


def _compared(options: argparse.Namespace, rivals: dict[str, list[Method]]) -> Rows:
    bases = options.bases
    untuned = {"shield": _SHIELD, "none": _ALONE, "Nav2, as shipped": Method("nav2")}
    contenders = {name: [method] * len(bases) for name, method in untuned.items()} | rivals
    found = {name: _each_its_own(options, methods) for name, methods in contenders.items()}
    return [
        {
            "base": base,
            "filter": name,
            "setting": methods[index].label if index < len(bases) else "",
            **tables.ends(found[name][base], "touched", "stuck"),
            **tables.beside(found[name][base], found["shield"][base]),
        }
        for index, base in enumerate(found["shield"])
        for name, methods in contenders.items()
    ]


def cost(options: argparse.Namespace) -> Rows:
    """Rows for each base: at full speed, and at a quarter, where nearly every run is safe alone."""
    rows = []
    for speed, settings in (("full", {}), ("quarter", {"cap": 0.25})):
        shielded = _by_base(options, Method.of("shield", **settings))
        for base, runs in _by_base(options, Method.of("alone", **settings)).items():
            row = {"speed": speed, "base": base, "runs": len(runs)}
            row["arrive alone"] = count(runs, "arrived")
            rows.append(row | tables.beside(runs, shielded[base]))
    return rows


def grip(options: argparse.Namespace) -> Rows:
    """For each controller and base: with no change; with one; and with one that is ignored."""
    cases = {
        "no change": (math.inf, {}),
        "halved": (options.halve_at, {}),
        "halved, ignored": (options.halve_at, {"adapt": False}),
    }
    return [
        {"method": kind, "grip": name, "base": base, **tables.alarms(runs, change)}
        for kind in ("shield", "planner")
        for name, (change, settings) in cases.items()
        for base, runs in _by_base(options, Method.of(kind, **settings), change).items()
    ]


def stops(options: argparse.Namespace) -> Rows:
    """A row for each controller and base."""
    return [
        {"method": method.kind, "base": base, **tables.coverage(list(chain(*runs)))}
        for method in (_SHIELD, _PLANNER)
        for base, runs in _by_base(options, method, trial=interrupt).items()
    ]


def timing(options: argparse.Namespace) -> Rows:
    """Rows for each base, over at most ten worlds. These are never kept."""
    setup, worlds = chosen(options)
    some = worlds[:: math.ceil(len(worlds) / _TIMED_WORLDS)]
    return [row for base in options.bases for row in step_times(setup, base, some)]


def main() -> None:
    """Run the benchmark."""
    line = parser(__doc__)
    add_options(line)
    try:
        run_parts(line, [planner, shield, follower, cost, grip, stops, timing], [margins])
    except InputError as error:
        line.error(str(error))


if __name__ == "__main__":
    main()
