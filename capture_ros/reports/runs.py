"""Logged runs of a closed loop, for the pages of bands and of a verifier."""

from collections.abc import Callable, Iterator
from itertools import compress

import numpy as np

from capture_ros.arrays import Array
from capture_ros.files.logs import Role
from capture_ros.reports.evidence import NEW, USED
from capture_ros.reports.page import Subject
from capture_ros.reports.traces import Origin, Sorted, Traced
from capture_ros.reports.wording import plural
from capture_ros.trajectories.logged import Episode, read_trajectories
from capture_ros.trajectories.starts import StartSet

SAMPLED = 1000  # starts, from which a page shows what is answered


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
        self._spec = starts.spec
        self._across_gaps = across_gaps
        traced = []
        for entry, source in subject.logs:
            episodes = read_trajectories(source, self._spec, across_gaps)
            paths = _drawn(episodes)
            size = plural(len(episodes), "episode")
            if chosen := len(episodes) - len(paths):
                size += f"; left out, as marked for training: {chosen:,}"
            origin = Origin.USED if subject.were_fitted else trace(episodes)
            traced.append(Traced(entry._replace(note=size), source, paths, origin))
        self.logs = Sorted.of(traced)
        self._new = self._pooled(self.logs.new)
        self.remarks = [*self.logs.remarks]
        firsts = first_states(self._new, len(self._spec.state))
        inside = firsts[starts.contains(firsts)]
        if outside := len(firsts) - len(inside):
            self.remarks.append(
                f"{outside:,} of the {len(firsts):,} new runs start outside the calibrated starts. "
                "They get no answer, and are not counted."
            )
        if not (len(starts.anchors) or starts.is_filled_by(inside)):
            self.remarks.append(
                "The new runs' starts are not spread evenly over the task's, as the claim assumes. "
                "Their counts speak only for starts like theirs."
            )

    def sets(self) -> Iterator[tuple[str, str, list[Array]]]:
        """Each set of runs to count: its title, the `where` of its `Count`, and the runs."""
        new, used, *_ = self.logs
        if new:
            yield "New logs", NEW, self._new
        for entry, _, paths, _ in new if len(new) > 1 else ():
            yield f"Only {entry.name}", entry.name, paths
        if used:
            yield "Logs that the fit used, which are no test", USED, self._pooled(used)

    def _pooled(self, logs: list[Traced]) -> list[Array]:
        """Several are read together, so that a start which two of them have counts once."""
        if len(logs) < 2:
            return logs[0].data if logs else []
        return _drawn(
            read_trajectories([log.source for log in logs], self._spec, self._across_gaps)
        )


def _drawn(episodes: list[Episode]) -> list[Array]:
    return [path for role, path in episodes if role != Role.TRAINING]


def first_states(paths: list[Array], size: int) -> Array:
    """The starts (n, `size`) of any number of `paths`."""
    return np.reshape([path[0] for path in paths], (-1, size))


def start_ranges(starts: StartSet) -> Iterator[tuple[str, float, float, float]]:
    """Each state's name, its range among the `starts`, and its noise. Quaternions have none."""
    spec = starts.spec
    sides = starts.centre - starts.half, starts.centre + starts.half
    yield from compress(
        zip(spec.state, *sides, spec.noise_levels, strict=True), ~spec.in_quaternion
    )
