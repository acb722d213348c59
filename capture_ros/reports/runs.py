"""Logged runs of a closed loop, for the pages of bands and of a verifier.

A run's rows have d states, and then the task's c uncertain constants.
"""

from collections.abc import Callable, Iterator
from itertools import compress, product

import numpy as np

from capture_ros.arrays import Array
from capture_ros.files.logs import Role
from capture_ros.reports.evidence import NEW, USED
from capture_ros.reports.page import Subject
from capture_ros.reports.traces import Origin, Sorted, Traced
from capture_ros.reports.wording import plural
from capture_ros.trajectories.constants import OUTSIDE, WHOLE_RANGE, Cells
from capture_ros.trajectories.logged import Episode, one_for_each_start, read_trajectories
from capture_ros.trajectories.spec import ClosedLoopSpec
from capture_ros.trajectories.starts import StartSet


class LoggedRuns:
    """The runs in the logs of a `subject`, but for those whose starts a model may have chosen.

    Args:
        subject: Has the logs.
        starts: Those that the claim is about.
        across_gaps: As `read_trajectories` takes it.
        trace: Tells whether the fit used some episodes.

    Attributes:
        logs: Each with its trajectories.
        remarks: For the headline.
    """

    def __init__(
        self,
        subject: Subject,
        starts: StartSet,
        across_gaps: bool,
        trace: Callable[[list[Episode]], Origin],
    ) -> None:
        self._spec = spec = starts.spec
        self._across_gaps = across_gaps
        self._rng = np.random.default_rng(subject.seed)
        self._corners = [*product(*spec.constants.values())] if spec.constants else []
        traced = []
        for entry, source in subject.logs:
            episodes = read_trajectories(source, spec, across_gaps)
            paths = self._claimed(episodes)
            size = plural(len(episodes), "episode")
            if left_out := len(episodes) - len(paths):
                why = "marked for training" + " or out of the constants' range" * bool(
                    spec.constants
                )
                size += f"; left out, as {why}: {left_out:,}"
            origin = Origin.USED if subject.were_fitted else trace(episodes)
            traced.append(Traced(entry._replace(note=size), source, paths, origin))
        self.logs = Sorted.of(traced)
        self._new = self._pooled(self.logs.new)
        self.remarks = [*self.logs.remarks]
        firsts, _ = beginnings(spec, self._independent(self._new))
        inside = firsts[starts.contains(firsts)]
        if outside := len(firsts) - len(inside):
            self.remarks.append(
                f"{outside:,} of the {len(firsts):,} new runs start outside the calibrated starts. "
                "They get no answer, and are not counted."
            )
        if self._new and len([*self._at_corners()]) < len(self._corners):
            self.remarks.append("The new runs do not check every end of the constants' range.")
        if not (len(starts.anchors) or starts.is_filled_by(inside)):
            self.remarks.append(
                "The new runs' starts are not spread evenly over the task's, as the claim assumes. "
                "Their counts speak only for starts like theirs."
            )

    def sets(self) -> Iterator[tuple[str, str, list[Array]]]:
        """Each set of runs to count: its title, the `where` of its `Count`, and the runs."""
        new, used, *_ = self.logs
        if new:
            yield "New logs", NEW, self._independent(self._new)
        for corner, paths in self._at_corners():
            yield f"Only at {corner}", f"{NEW} at {corner}", paths
        for entry, _, paths, _ in new if len(new) > 1 else ():
            yield f"Only {entry.name}", entry.name, self._independent(paths)
        if used:
            paths = self._independent(self._pooled(used))
            yield "Logs that the fit used, which are no test", USED, paths

    def _at_corners(self) -> Iterator[tuple[str, list[Array]]]:
        """The claim is of each end of the constants' range, and a mixture could hide one."""
        ranges = self._spec.constants
        if not ranges:
            return
        members = Cells(ranges).at_corners(beginnings(self._spec, self._new)[1])
        for values, chosen in zip(self._corners, members, strict=True):
            if chosen.any():
                yield (
                    ", ".join(map("{} {:g}".format, ranges, values)),
                    [*compress(self._new, chosen)],
                )

    def _independent(self, paths: list[Array]) -> list[Array]:
        """A start that was run at several values of the constants counts once, at any of them."""
        if not (self._spec.constants and paths):
            return paths
        shuffled = [paths[index] for index in self._rng.permutation(len(paths))]
        return [shuffled[index] for index in one_for_each_start(self._spec, shuffled)]

    def _pooled(self, logs: list[Traced]) -> list[Array]:
        """Several are read together, so that a start which two of them have counts once."""
        if len(logs) < 2:
            return logs[0].data if logs else []
        sources = [log.source for log in logs]
        return self._claimed(read_trajectories(sources, self._spec, self._across_gaps))

    def _claimed(self, episodes: list[Episode]) -> list[Array]:
        paths = [path for role, path in episodes if role != Role.TRAINING]
        cells = Cells(self._spec.constants).locate(beginnings(self._spec, paths)[1], len(paths))
        return [*compress(paths, cells != OUTSIDE)]


def beginnings(spec: ClosedLoopSpec, paths: list[Array]) -> tuple[Array, Array]:
    """The starts (n, d) and the constants (n, c) of any number of `paths` of this `spec`."""
    size = len(spec.state)
    firsts = np.reshape([path[0] for path in paths], (-1, size + len(spec.constants)))
    return firsts[:, :size], firsts[:, size:]


def start_ranges(starts: StartSet) -> Iterator[tuple[str, float, float, float]]:
    """Each state's name, its range among the `starts`, and its noise. Quaternions have none."""
    spec = starts.spec
    sides = starts.centre - starts.half, starts.centre + starts.half
    rows = zip(spec.state, *sides, spec.noise_levels, strict=True)
    return compress(rows, ~spec.in_quaternion)


def scope(cells: Cells) -> str:
    """The end of a claim's sentence, for a task whose constants have these `cells`."""
    return f", at each end of the range {cells.describe(WHOLE_RANGE)}" * bool(cells.ranges)
