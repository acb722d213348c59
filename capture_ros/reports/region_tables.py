"""The coverage of regions in logs, as the rows of a page's tables."""

from collections.abc import Iterator, Sequence

import numpy as np

from capture_ros.arrays import Array
from capture_ros.files.logs import Log
from capture_ros.regions import Coverage, RegionPredictor, check_coverage
from capture_ros.regions.calibration import Calibration, tested_steps
from capture_ros.regions.coverage import Tally
from capture_ros.reports.evidence import NEW, USED, Count, Evidence
from capture_ros.reports.page import Group, Row, Subject
from capture_ros.reports.traces import Traced
from capture_ros.reports.wording import named, number, percent, plural
from capture_ros.viz.region_plot import RegionSample, steps_within

_NOTABLE = 0.02  # the share of regions that are unbounded, from which the headline says so
_MANY = 0.1  # and from which its title does


class RegionTables:
    """Checks a `subject`'s `predictor` on logs, and adds each count to the `evidence`.

    Attributes:
        is_by_kind: Whether there are several kinds, each with a calibration of its own.
        by_step: The coverage in the new logs.
        remarks: What the headline should say of those.
        lack: What its title should say.
    """

    def __init__(self, subject: Subject, predictor: RegionPredictor, evidence: Evidence) -> None:
        self._subject = subject
        self._predictor = predictor
        self._calibration = predictor.with_history.calibration
        self._evidence = evidence
        self.is_by_kind = len(np.unique(self._calibration.partition.roots[0])) > 1
        self.by_step: dict[int, Coverage] = {}
        self.remarks: list[str] = []
        self.lack = ""
        self._worth = _worth(self._calibration)

    def worth(self, step: int, kind: int) -> float:
        """How many independent steps calibrated this `kind`, so many `step`s ahead."""
        return float(self._worth[:, step - 1, kind].sum())

    def of_new(self, log: Log, sample: RegionSample, step: int) -> list[Group]:
        """A group for each step that the `sample` of a new `log` shows, and for this `step`."""
        last = sample.shown_steps[-1]
        groups = []
        for ahead in sorted({*sample.shown_steps, min(step, last)}):
            self.by_step[ahead] = coverage = self._check(log, ahead)
            total = self._row("All", coverage.total, ahead, is_part=ahead not in (1, last))
            rows = [total, *self._parts(coverage, ahead)]
            groups.append(Group(self._title(ahead), rows, self._sizes(coverage, ahead, sample)))
        if last < self._calibration.steps:
            self.remarks.append(f"No run of the new logs checks more than {plural(last, 'step')}.")
        covered, unbounded = coverage.total
        if (share := unbounded / (covered.count + unbounded)) >= _NOTABLE:
            self.lack = "Many regions in the new logs are unbounded" * (share >= _MANY)
            self.remarks.append(
                f"{percent(share)} of the new logs' regions {plural(last, 'step')} ahead are "
                "unbounded: they say nothing, and are not counted."
            )
        if outside := self.by_step[1].kinds.get("infeasible"):
            self.remarks.append(
                f"{plural(outside.covered.count, 'new outcome')} lay where the task says that the "
                "robot cannot be. Those count as misses."
            )
        return groups

    def of_each(self, logs: Sequence[Traced]) -> list[Group]:
        """Each of the new `logs` by itself, so that the others cannot hide a bad one."""
        groups = []
        for step in self._ends(self._calibration.steps):
            rows = [
                self._row(entry.name, self._check(log, step).total, step, where=entry.name)
                for entry, _, log, _ in logs
                if steps_within(self._predictor, log) >= step
            ]
            groups += [Group(self._title(step), rows)] if rows else []
        return groups

    def of_used(self, log: Log, sample: RegionSample | None) -> list[Group]:
        """The same for a `log` that the fit used, with the widths of any `sample` of it."""
        groups = []
        for step in self._ends(steps_within(self._predictor, log)):
            coverage = self._check(log, step)
            row = self._row("All", coverage.total, step, where=USED, is_part=False)
            groups.append(Group(self._title(step), [row], self._sizes(coverage, step, sample)))
        return groups

    @staticmethod
    def _ends(steps: int) -> list[int]:
        return [step + 1 for step in tested_steps(steps)] if steps else []

    def _check(self, log: Log, step: int) -> Coverage:
        """With a new generator, so that `capture regions check` prints the same figures."""
        return check_coverage(self._predictor, log, self._subject.seed, step)

    def _parts(self, coverage: Coverage, step: int) -> Iterator[Row]:
        for kind, name in enumerate(self._predictor.system.space.kinds):
            if self.is_by_kind and name in coverage.kinds:
                tally = coverage.kinds[name]
                yield self._row(f"Ending in '{name}'", tally, step, self.worth(step, kind))
        if self._calibration.has_rest:
            moving, resting = self._worth[:, step - 1].sum(axis=1)
            yield self._row("In motion", coverage.parts["motion"], step, moving)
            yield self._row("At rest", coverage.parts["rest"], step, resting)
        if "tube" in coverage.parts:
            yield self._row("As whole tubes", coverage.parts["tube"], step)

    def _row(
        self,
        label: str,
        tally: Tally,
        step: int,
        scores: float | None = None,
        where: str = NEW,
        is_part: bool = True,
    ) -> Row:
        if scores is None:
            scores = self._worth[:, step - 1].sum()
        if self._subject.header.get("version") == 1:  # which took its steps to be independent
            scores /= tally.covered.inflation
        which = "" if label in ("All", where) else f", {label[0].lower()}{label[1:]},"
        what = f"regions {plural(step, 'step')} ahead{which} held the outcome"
        count = Count(what, tally.covered, self._calibration.alpha, scores, where, is_part)
        return Row(label, self._evidence.add(count), tally.unbounded)

    def _title(self, step: int) -> str:
        return f"{plural(step, 'step')} ahead ({step * self._predictor.system.spec.period:.4g} s)"

    def _sizes(self, coverage: Coverage, step: int, sample: RegionSample | None) -> str:
        names = self._predictor.system.spec.configuration
        sizes = []
        if sample:
            sizes.append(f"Median width: {named(names, sample.widths[step - 1])}.")
        mean, median = coverage.volume["mean"], coverage.volume["median"]
        if mean is not None and median is not None:
            sizes.append(
                f"Size in {' by '.join(names)}: median {number(median)}, mean {number(mean)}."
            )
        return " ".join(sizes)


def _worth(calibration: Calibration) -> Array:
    """The independent steps (2, H, kinds) that its counts are worth, in motion and at rest."""
    steps = calibration.steps
    tested = np.reshape([one.inflation for one in calibration.dependence], (2, -1))
    inflation = np.array([np.interp(range(steps), tested_steps(steps), one) for one in tested])
    resting = calibration.rest_counts
    return np.array([calibration.counts - resting, resting]) / inflation[..., None]
