"""Calibrating a model for each cell of its constants' range, which is just one without any."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from capture_ros.arrays import Array
from capture_ros.roa.calibration_set import CalibrationSet
from capture_ros.roa.certificate import (
    CONFIDENT,
    Certificate,
    Evidence,
    Guarantee,
    Sample,
    certify,
    set_threshold,
)
from capture_ros.roa.model import RoaModel
from capture_ros.roa.sequential import Allowance, SequentialTests
from capture_ros.roa.stream import Stream
from capture_ros.trajectories.black_box import BlackBox, Label
from capture_ros.trajectories.constants import Cells
from capture_ros.trajectories.rollout_cache import RolloutCache


def models_by_cell(model: RoaModel, cells: Cells) -> list[RoaModel]:
    """A `model` as it answers for each of the `cells`."""
    if not cells.ranges:
        return [model]
    return [replace(model, probes=cells.probes(cell)) for cell in range(len(cells))]


@dataclass(frozen=True, eq=False)
class Calibration:
    """Uniform runs, and what they are to certify.

    Attributes:
        black_box: Gives the criteria and the noise. A query is a measured state, so the model is
            shown the starts through that noise.
        model: It must neither have seen the runs, nor have chosen their starts.
        cells: Of the constants' range.
        uniform: The runs.
        guarantee: The rates to hold to.
    """

    black_box: BlackBox
    model: RoaModel
    cells: Cells
    uniform: CalibrationSet
    guarantee: Guarantee

    def at_a_fixed_count(self) -> tuple[Certificate, ...]:
        """Each cell's certificate, from the uniform runs alone."""
        certificates = []
        for cell, model in enumerate(models_by_cell(self.model, self.cells)):
            samples, threshold = self._samples(cell, model)
            found = [
                certify(model, samples, label, self.guarantee.test(label), threshold)
                for label in CONFIDENT
            ]
            certificates.append(self._certificate(cell, samples, threshold, found, self._outcomes))
        return tuple(certificates)

    def in_sequence(
        self, allowance: Allowance, cache: RolloutCache, rng: np.random.Generator
    ) -> tuple[tuple[Certificate, ...], CalibrationSet]:
        """Each cell's certificate, and the further runs that it took.

        Those are within an `allowance`, are run by the `cache`, and have their starts from `rng`.
        """
        runs_each = self.cells.runs_each
        outcomes = self._outcomes.reshape(-1, runs_each)
        measured = self._measured[::runs_each]
        stream = Stream(self.black_box, self.cells, measured, outcomes, cache, rng)
        certificates = []
        for cell, model in enumerate(models_by_cell(self.model, self.cells)):
            samples, threshold = self._samples(cell, model)
            columns = np.concatenate(self.cells.columns(cell))
            tests = SequentialTests(stream, model, columns, threshold)
            found = tests.certify(self.guarantee, allowance)
            certificates.append(self._certificate(cell, samples, threshold, found, stream.outcomes))
        return tuple(certificates), CalibrationSet.of(stream.paths, self.uniform.starts.shape[1])

    @cached_property
    def _outcomes(self) -> Array:
        return self.uniform.outcomes(self.black_box)

    @cached_property
    def _measured(self) -> Array:
        """A start is measured once, however many runs it has."""
        runs_each = 1 if self.cells.logged else self.cells.runs_each
        starts = self.uniform.starts[::runs_each, : len(self.black_box.spec.state)]
        return self.black_box.measured(starts, np.random.default_rng(0)).repeat(runs_each, axis=0)

    def _samples(self, cell: int, model: RoaModel) -> tuple[list[Sample], float]:
        """The samples of the uniform runs, and the prediction sets' threshold on those."""
        values = self.uniform.starts[:, len(self.black_box.spec.state) :]
        samples = []
        for runs in self.cells.samples(cell, values):
            measured = self._measured[runs[:, 0]]
            inside = model.starts.contains(measured)
            samples.append(Sample(model.assess(measured[inside]), self._outcomes[runs[inside]]))
        return samples, set_threshold(samples, self.guarantee.alpha)

    def _certificate(
        self,
        cell: int,
        samples: list[Sample],
        threshold: float,
        found: Iterable[Evidence],
        outcomes: Array,
    ) -> Certificate:
        """With a count of the starts whose outcome was worse between the corners than at them."""
        succ, fail = found
        if not self.cells.logged:
            by_start = outcomes.reshape(-1, self.cells.runs_each)
            corners, between = (by_start[:, runs] for runs in self.cells.columns(cell))
            counts = [
                int(((corners == label).all(axis=1) & (between != label).any(axis=1)).sum())
                for label in CONFIDENT
            ]
            succ = succ._replace(contradictions=counts[Label.SUCC])
            fail = fail._replace(contradictions=counts[Label.FAIL])
        return Certificate(threshold, min(len(one.outcomes) for one in samples), succ, fail)
