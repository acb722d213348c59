"""The page of prediction regions."""

from collections.abc import Iterator, Sequence

import numpy as np

from capture_ros.arrays import Array
from capture_ros.errors import InputError
from capture_ros.files.logs import Log
from capture_ros.regions import RegionPredictor
from capture_ros.regions.advice import advice
from capture_ros.regions.distilling.model import StandIn
from capture_ros.regions.learning.findings import findings
from capture_ros.regions.windows import Windows
from capture_ros.reports.evidence import Evidence, Headline
from capture_ros.reports.inputs import Input
from capture_ros.reports.page import Page, Pictures, Subject, panels
from capture_ros.reports.region_tables import RegionTables
from capture_ros.reports.stops import Stops
from capture_ros.reports.traces import Origin, Sorted, Traced, origin_of
from capture_ros.reports.wording import exactly, listed, other_alpha, plural
from capture_ros.viz.region_plot import RegionSample, draw_counts, draw_coverage

_CALIBRATING_SHARE = 0.45  # the least of a log that calibrates


def regions_page(subject: Subject, fitted: RegionPredictor, alpha: float | None, step: int) -> Page:
    """The page on a `subject`'s `fitted` regions, at any other `alpha`. It shows `step` too."""
    fitted.require_step(step)
    predictor = fitted if alpha is None else fitted.at_alpha(alpha)
    calibration = predictor.with_history.calibration
    logs = Sorted.of([_read(subject, predictor, *log) for log in subject.logs])
    new, used = (Log.joined([log.data for log in some]) if some else None for some in logs[:2])
    shown = new or used
    sample = RegionSample(predictor, shown, np.random.default_rng(subject.seed)) if shown else None
    evidence = Evidence()
    tables = RegionTables(subject, predictor, evidence)
    values: dict[str, object] = {
        "new": tables.of_new(new, sample, step) if new and sample else [],
        "each": tables.of_each(logs.new) if len(logs.new) > 1 else [],
        "used": tables.of_used(used, None if new else sample) if used else [],
    }
    stops = Stops(predictor, evidence, new, subject.seed)

    thin = advice(predictor)
    lacking = advice(predictor, used) if subject.were_fitted else thin
    kinds = len(predictor.system.space.kinds)
    lack = f" for {len(thin)} of the {kinds} kinds of contact" * (len(thin) < kinds)
    lack = f"Too little calibration data{lack}" if thin else ""
    lack = ". ".join(filter(None, [lack, tables.lack, stops.lack]))
    remarks = [*stops.remarks, *tables.remarks, *lacking, *logs.remarks]
    remarks += other_alpha(fitted.calibration.alpha, calibration.alpha)
    headline = evidence.headline(_claim(predictor, tables.is_by_kind), lack, remarks)
    if calibration.grouping == "uncalibrated":
        claim = "None: these regions follow the model's own draws, and no log set their size."
        headline = Headline("bad", "Not calibrated.", claim, headline.remarks)
    elif not any(np.isfinite(one.fitted_thresholds).any() for one in predictor.calibrations):
        claim = "None of any use: a region holds every position that is possible."
        title = "Too little data: every region is unbounded."
        headline = Headline("bad", title, claim, headline.remarks)
    headline = headline._replace(also=stops.claim)

    values |= {
        "predictor": predictor,
        "calibration": calibration,
        "spec": predictor.system.spec,
        "kinds": predictor.system.space.kinds,
        "worth": tables.worth,
        "ranges": [*_ranges(predictor)],
        "learned": findings(predictor),
        "is_stand_in": isinstance(predictor.system.model, StandIn),
        "stops": stops,
    }
    pictures = [*_pictures(predictor, tables, sample, bool(new))]
    return Page("regions", headline, evidence, ["model", "space"], logs.entries, pictures, values)


def _read(subject: Subject, predictor: RegionPredictor, entry: Input, source: object) -> Traced:
    """A fitted file keeps a few steps of its logs, by which it knows its model. Those trace it."""
    system = predictor.system
    log = predictor.read(source)  # type: ignore[arg-type]
    rows = Windows.of(log, 1).rows
    if not len(rows) and not subject.were_fitted:
        raise InputError(f"{entry.name}: has no run of 2 rows; check 'episode' and 't'")

    def moves(states: Array, actions: Array, outcomes: Array) -> Array:
        return np.hstack([states, actions, outcomes])[(states[:, system.axes] != outcomes).any(1)]

    kept = np.vstack(
        [
            moves(one.probes["starts"].T, one.probes["actions"][0].T, one.probes["points"])
            for one in predictor.calibrations
        ]
    )
    steps = moves(log.states[rows], log.actions[rows], log.outcomes[rows + 1][:, system.axes])
    fitted = predictor.with_history.calibration.counts[0].sum() / _CALIBRATING_SHARE
    origin = Origin.USED if subject.were_fitted else origin_of(steps, kept, fitted)
    size = f"{plural(len(rows), 'step')} in {plural(len(np.unique(log.episodes)), 'episode')}"
    return Traced(entry._replace(note=size), source, log, origin)


def _claim(predictor: RegionPredictor, is_by_kind: bool) -> str:
    spec = predictor.system.spec
    calibration = predictor.calibration
    steps = calibration.steps
    ahead = f"at each of 1 to {steps} steps" if steps > 1 else "one step"
    return (
        f"In motion like that of the calibration log, the predicted region holds the robot's true "
        f"{listed(spec.configuration)} at least {exactly(1 - calibration.alpha)} of the time, "
        f"{ahead} ({steps * spec.period:.4g} s) ahead{', in each kind of contact' * is_by_kind}."
    )


def _ranges(predictor: RegionPredictor) -> Iterator[tuple[str, float, float]]:
    """Each state and action that has a range outside which regions are unbounded."""
    spec = predictor.system.spec
    envelope: Sequence[list[float]] = predictor.calibration.envelope.T.tolist()
    for name, (lower, upper) in zip((*spec.state, *spec.action), envelope, strict=True):
        if name not in spec.pose:
            yield name, lower, upper


def _pictures(
    predictor: RegionPredictor, tables: RegionTables, sample: RegionSample | None, is_new: bool
) -> Iterator[Pictures]:
    if is_new:
        caption = "How often the regions held the outcome in the new logs"
        first = panels(1, lambda axes: draw_coverage(axes[0], predictor, tables.by_step))
    else:
        caption = "How many steps calibrated the regions"
        first = panels(1, lambda axes: draw_counts(axes[0], predictor))
    if not sample:
        yield Pictures(f"{caption}. Their sizes cannot be drawn without a log.", first)
        return
    logs = "the new logs" if is_new else "logs that the fit used"
    widths = panels(1, lambda axes: sample.draw_widths(axes[0]))
    place = "there" if is_new else f"in {logs}"
    yield Pictures(f"{caption}, and how wide they are {place}.", first + widths)
    caption = (
        f"A stretch of driving in {logs}, seen from above. A tube holds a whole path."
        if predictor.system.pose
        else f"Single regions, one step ahead, from {logs}. Each was drawn at random, so "
        "some may miss. The particles are the model's guesses."
    )
    if sample.panels:
        yield Pictures(caption, panels(sample.panels, sample.draw_examples))
