"""Uniform starts in a fixed order, of which only those that a test asks for are rolled out."""

import numpy as np

from capture_ros.arrays import Array
from capture_ros.roa.certificate import CONFIDENT
from capture_ros.roa.model import RoaModel
from capture_ros.trajectories.black_box import BlackBox, Label
from capture_ros.trajectories.constants import Cells
from capture_ros.trajectories.rollout_cache import RolloutCache

MAX_DRAWS = 50_000
_DRAWS_AT_ONCE = 500
_NOT_RUN = -1


class Stream:
    """A start costs nothing to draw and to assess, and k runs to roll out.

    Args:
        black_box: The closed loop.
        cells: Gives the k values of the constants at which a start is run.
        measured: The first starts (n, d), as a sensor reports them, which have been run.
        outcomes: Theirs (n, k).
        cache: Runs the rollouts.
        rng: Draws the later starts.

    Attributes:
        outcomes: Of each start so far (·, k); negative for one that has not been run.
        paths: The trajectories that it has run, up to their first failure.
    """

    def __init__(
        self,
        black_box: BlackBox,
        cells: Cells,
        measured: Array,
        outcomes: Array,
        cache: RolloutCache,
        rng: np.random.Generator,
    ) -> None:
        self.outcomes = outcomes.copy()
        self.paths: list[Array] = []
        self._black_box = black_box
        self._cells = cells
        self._cache = cache
        self._rng = rng
        self._measured = measured
        self._trials = np.zeros((*outcomes.shape, len(black_box.extended.spec.state)))
        self._sureness: dict[RoaModel, Array] = {}

    @property
    def spent(self) -> int:
        """How many starts it has rolled out."""
        return len(self.paths) // self._cells.runs_each

    def first(self, count: int, model: RoaModel, label: Label, level: float) -> Array:
        """The indices of the first `count` starts that a `model` gives a `label` at this `level`.

        There are fewer if such starts are too rare to find.
        """
        while True:
            sureness = self._sureness.get(model, np.empty((0, len(CONFIDENT))))
            rows = np.flatnonzero(sureness[:, label] >= level)[:count]
            if len(rows) == count or len(sureness) >= MAX_DRAWS:
                return rows
            if len(sureness) == len(self._measured):
                self._draw(model)
            measured = self._measured[len(sureness) :][:_DRAWS_AT_ONCE]
            seen = model.assess(measured)
            later = np.column_stack([seen.sureness(kind) for kind in CONFIDENT])
            later[~model.starts.contains(measured)] = -np.inf
            self._sureness[model] = np.vstack([sureness, later])

    def not_run(self, rows: Array) -> Array:
        """Those of the indices `rows` whose starts have not been rolled out."""
        return rows[self.outcomes[rows, 0] == _NOT_RUN]

    def roll_out(self, rows: Array) -> None:
        """Run the starts at the indices `rows`, and note their outcomes."""
        loop = self._black_box.extended
        paths = loop.until_failure(self._cache.run(None, np.concatenate(self._trials[rows])))
        outcomes = loop.labels(np.array([path[-1] for path in paths]))
        self.outcomes[rows] = outcomes.reshape(len(rows), -1)
        self.paths += paths

    def _draw(self, model: RoaModel) -> None:
        starts = model.starts.sample(_DRAWS_AT_ONCE, self._rng)
        trials = self._cells.trials(starts, self._rng).reshape(-1, *self._trials.shape[1:])
        self._measured = np.vstack([self._measured, self._black_box.measured(starts, self._rng)])
        self._trials = np.vstack([self._trials, trials])
        self.outcomes = np.vstack([self.outcomes, np.full(trials.shape[:2], _NOT_RUN)])
