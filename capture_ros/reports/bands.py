"""The page of trajectory bands."""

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
from capture_ros.reports.runs import LoggedRuns, first_states, start_ranges
from capture_ros.reports.traces import Origin, origin_of
from capture_ros.reports.wording import exactly, number, other_alpha, percent
from capture_ros.trajectories.logged import Episode
from capture_ros.viz.band_plot import band_figure

Verdicts = tuple[Path, Sequence[Sequence[Any]]]
_SAMPLED = 200  # starts, as the fit takes for the widths that it prints
_INCHES = 2.9, 1.9  # of each panel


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
    for title, where, paths in () if predictor.why_unbounded else runs.sets():
        held, unfinished = _coverage(predictor, paths, rng)
        calibrated = len(predictor.scores.of(0))
        count = Count("bands held the whole run", held, predictor.alpha, calibrated, where)
        row = Row("The band held the whole run", evidence.add(count), len(paths) - held.count)
        groups.append(Group(title, [row]))
        if unfinished and where == NEW:
            remarks.append(
                f"{unfinished:,} of the new runs end before the horizon, in neither success nor "
                "failure, and are not counted. If they are misses, the band held in "
                f"{percent(held.hits / (held.count + unfinished))}."
            )

    starts = predictor.starts.sample(_SAMPLED, rng)
    checks = [*map(Checker(predictor).check, starts)]
    widths = [one.band.upper - one.band.lower for one in checks if one.band.bounded]
    claim = (
        f"From a start drawn as the calibration starts were, the predicted band holds the whole "
        f"trajectory, in every state for {predictor.times[-1]:.4g} s, at least "
        f"{exactly(1 - predictor.alpha)} of the time."
    )
    headline = evidence.headline(claim, remarks=remarks)
    if why := predictor.why_unbounded:
        is_few = len(predictor.scores.of(0)) < scores_needed(predictor.alpha)
        title = (
            "Too little data: every band is unbounded." if is_few else "Every band is unbounded."
        )
        claim = "None: every check answers 'unknown'."
        headline = Headline("bad", title, claim, [f"The reason: {why}.", *remarks])

    figure = band_figure(predictor, starts[0])
    columns = min(len(spec.state), 3)
    rows = ceil(len(spec.state) / columns)
    figure.set_size_inches(max(_INCHES[0] * columns, 6), _INCHES[1] * rows + 1)
    start = ", ".join(map("{} = {}".format, spec.state, map(number, starts[0])))
    caption = (
        f"The band from one start that was drawn at random: {start}. A narrow band is hidden by "
        "its line. The control points are those of a spline through it, and no check uses them."
    )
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
    return Page("bands", headline, evidence, code, inputs, [Pictures(caption, [figure])], values)


def _origin(predictor: BandPredictor, episodes: list[Episode]) -> Origin:
    """Only a fit on logs keeps its training starts, and those have the sensor's noise."""
    black_box = predictor.black_box
    spec = black_box.spec
    kept = predictor.starts.anchors
    if not len(kept):
        return Origin.NEW
    quiet = spec.noise_levels == 0
    firsts = first_states([path for _, path in episodes], len(spec.state))
    firsts = wrap(black_box.normalised(firsts), spec.is_angle)
    fitted = max(1.5 * len(kept), 3 * len(predictor.scores.of(0)))
    origin = origin_of(firsts[:, quiet], kept[:, quiet], fitted)
    is_marked = any(role == Role.CALIBRATION for role, _ in episodes)
    return Origin.UNTOLD if origin is Origin.NEW and is_marked else origin


def _coverage(
    predictor: BandPredictor, paths: list[Array], rng: np.random.Generator
) -> tuple[Proportion, int]:
    """How many `paths` score within the threshold, and how many more end too early to score."""
    runs = Runs.from_paths(predictor.black_box, paths, rng)
    runs = runs.take(predictor.starts.contains(runs.starts))
    scores = predictor.calibrated(runs.take(runs.complete)).scores.of(0)
    hits = int((scores <= predictor.scores.threshold(predictor.alpha)).sum())
    return Proportion(hits, len(scores)), int((~runs.complete).sum())


def _width_rows(names: Sequence[str], widths: Array) -> list[tuple[str, float, float, float]]:
    """For each state: the mean of the `widths` (n, T, d), the mean at the end, and the largest."""
    if not len(widths):
        return []
    columns = widths.mean(axis=(0, 1)), widths[:, -1].mean(axis=0), widths.max(axis=(0, 1))
    return [*zip(names, *columns, strict=True)]


def _tallied(answers: Iterable[tuple[str, str]]) -> list[tuple[tuple[str, str], int]]:
    return sorted(Counter(answers).items())
