"""The page of trajectory bands."""

import textwrap
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import partial
from math import ceil
from pathlib import Path
from typing import Any

import numpy as np

from capture_ros.arrays import Array, wrap
from capture_ros.bands import BandPredictor, Checker
from capture_ros.bands.runs import Runs
from capture_ros.conformal import Proportion, scores_needed
from capture_ros.files.logs import Role
from capture_ros.reports.evidence import NEW, Count, Evidence, Headline
from capture_ros.reports.inputs import Input
from capture_ros.reports.page import Group, Page, Pictures, Row, Subject
from capture_ros.reports.runs import LoggedRuns, beginnings, scope, start_ranges
from capture_ros.reports.traces import Origin, origin_of
from capture_ros.reports.wording import exactly, named, other_alpha, percent
from capture_ros.trajectories.logged import Episode
from capture_ros.viz.band_plot import band_figure

Verdicts = tuple[Path, Sequence[Sequence[Any]]]
_SAMPLED = 200  # starts, as the fit takes for the widths that it prints
_INCHES = 2.9, 1.9  # of each panel
_LEAST_INCHES = 6
_TITLE_CHARACTERS = 60


def bands_page(
    subject: Subject, fitted: BandPredictor, alpha: float | None, verdicts: Verdicts | None
) -> Page:
    """The page on a `subject`'s `fitted` bands, at any other `alpha`, with a table's `verdicts`."""
    predictor = fitted if alpha is None else fitted.at_alpha(alpha)
    spec = predictor.black_box.spec
    runs = LoggedRuns(subject, predictor.starts, False, partial(_origin, predictor))
    rng = np.random.default_rng(subject.seed)
    evidence = Evidence()
    remarks = [*runs.remarks, *other_alpha(fitted.alpha, predictor.alpha)]
    groups = []
    lack = ""
    for title, where, paths in () if predictor.why_unbounded else runs.sets():
        rows, unfinished = _rows(predictor, paths, where, rng)
        groups.append(Group(title, rows))
        held, *_ = [evidence.add(row.count).held for row in rows]
        if unfinished and where == NEW:
            if unfinished > predictor.alpha * held.count:
                lack = "Many new runs end too early to check"
            remarks.append(
                f"{unfinished:,} of the new runs end before the horizon, in neither success nor "
                "failure, and are not counted. If they are misses, the band held in "
                f"{percent(held.hits / (held.count + unfinished))}."
            )

    starts = predictor.starts.sample(_SAMPLED, rng)
    checks = [*map(Checker(predictor).check, starts)]
    widths = [one.band.upper - one.band.lower for one in checks if one.band.bounded]
    if groups and widths:
        sizes = f"Mean width: {named(spec.state, np.mean(widths, axis=(0, 1)))}."
        groups[0] = groups[0]._replace(sizes=sizes)
    claim = (
        f"From a start drawn as the calibration starts were, the predicted band holds the whole "
        f"trajectory, in every state for {predictor.times[-1]:.4g} s, at least "
        f"{exactly(1 - predictor.alpha)} of the time{scope(predictor.cells)}."
    )
    headline = evidence.headline(claim, lack, remarks)
    if why := predictor.why_unbounded:
        is_few = len(predictor.scores.of(0)) < scores_needed(predictor.alpha)
        title = (
            "Too little data: every band is unbounded." if is_few else "Every band is unbounded."
        )
        claim = "None: every check answers 'unknown'."
        headline = Headline("bad", title, claim, [f"The reason: {why}.", *remarks])

    values = {
        "predictor": predictor,
        "spec": spec,
        "starts": predictor.starts,
        "constraints": predictor.black_box.constraints,
        "calibrated": len(predictor.scores.of(0)),
        "ranges": [*start_ranges(predictor.starts)],
        "groups": groups,
        "sampled": _SAMPLED,
        "bounded": len(widths),
        "widths": _width_rows(spec.state, np.array(widths)),
        "answers": _tallied((one.verdict.value, one.reason) for one in checks),
        "queried": verdicts and _tallied((row[0], row[2]) for row in verdicts[1]),
    }
    inputs = runs.logs.entries + ([Input.of("Queries", verdicts[0])] if verdicts else [])
    code = ["rollout", "success", "failure"]
    return Page("bands", headline, evidence, code, inputs, [_picture(predictor, starts[0])], values)


def _picture(predictor: BandPredictor, start: Array) -> Pictures:
    """Smaller than `--plot` makes it, so that its text is still legible on a page."""
    names = predictor.black_box.spec.state
    columns = min(len(names), 3)
    figure = band_figure(predictor, start)
    width = max(_INCHES[0] * columns, _LEAST_INCHES)
    figure.set_size_inches(width, _INCHES[1] * ceil(len(names) / columns) + 1.2)
    figure.suptitle(textwrap.fill(figure.get_suptitle(), _TITLE_CHARACTERS))
    caption = (
        f"The band from one start that was drawn at random: {named(names, start, ' = ')}. A narrow "
        "band is hidden by its line. The control points are those of a spline through it, and no "
        "check uses them."
    )
    return Pictures(caption, [figure])


def _origin(predictor: BandPredictor, episodes: list[Episode]) -> Origin:
    """Only a fit on logs keeps its training starts, and those have the sensor's noise."""
    black_box = predictor.black_box
    spec = black_box.spec
    kept = predictor.starts.anchors
    if not len(kept):
        return Origin.NEW
    quiet = spec.noise_levels == 0
    firsts, _ = beginnings(spec, [path for _, path in episodes])
    firsts = np.unique(wrap(black_box.normalised(firsts), spec.is_angle), axis=0)
    fitted = max(1.5 * len(kept), 3 * len(predictor.scores.of(0)))
    origin = origin_of(firsts[:, quiet], kept[:, quiet], fitted)
    is_marked = any(role == Role.CALIBRATION for role, _ in episodes)
    return Origin.UNTOLD if origin is Origin.NEW and is_marked else origin


def _rows(
    predictor: BandPredictor, paths: list[Array], where: str, rng: np.random.Generator
) -> tuple[list[Row], int]:
    """How many of the `paths` the bands held, and how many more end too early to tell."""
    size = len(predictor.black_box.spec.state)
    runs = Runs.from_paths(predictor.black_box.extended, paths, rng)
    runs = runs.take(predictor.starts.contains(runs.starts[:, :size]))
    unfinished = int((~runs.complete).sum())
    runs = runs.take(runs.complete)
    cells = predictor.cells.locate(runs.starts[:, size:], len(runs.starts))
    runs = runs.plain(size)
    hits = {"": _hits(predictor, runs)}
    if len(predictor.cells) > 1:
        hits[", given the constants"] = sum(
            _hits(predictor.for_cell(cell), runs.take(cells == cell)) for cell in {*cells.tolist()}
        )
    rows = []
    for given, count in hits.items():
        what = f"bands{given}{',' * bool(given)} held the whole run"
        held = Proportion(count, len(cells))
        found = Count(what, held, predictor.alpha, len(predictor.scores.of(0)), where, bool(given))
        rows.append(Row(f"The band held the whole run{given}", found, len(paths) - held.count))
    return rows, unfinished


def _hits(predictor: BandPredictor, runs: Runs) -> int:
    """How many `runs` score within the threshold, by the calibration's own scorer."""
    scores = predictor.calibrated(runs).scores.of(0)
    return int((scores <= predictor.scores.threshold(predictor.alpha)).sum())


def _width_rows(names: Sequence[str], widths: Array) -> list[tuple[str, float, float, float]]:
    """For each state: the mean of the `widths` (n, T, d), the mean at the end, and the largest."""
    if not len(widths):
        return []
    columns = widths.mean(axis=(0, 1)), widths[:, -1].mean(axis=0), widths.max(axis=(0, 1))
    return [*zip(names, *columns, strict=True)]


def _tallied(answers: Iterable[tuple[str, str]]) -> list[tuple[tuple[str, str], int]]:
    return sorted(Counter(answers).items())
