"""The study's own parts, as its figures are only as good as they are."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.distance import mahalanobis

from benchmarks._study import tuning
from benchmarks._study.boards import Course, sections
from benchmarks._study.contenders import CONTENDERS, Gaussian
from benchmarks._study.trials import Result, outcomes, paired
from capture_ros.regions import FunctionModel, Parameter, check_coverage, fit_regions
from capture_ros.tasks import Outcome, load_task

SOLVED, FELL = Result(Outcome.SUCCESS, 20.0), Result(Outcome.FAILURE, 3.0)


def test_the_gaussian_score_is_the_mahalanobis_distance(puck, rng):
    system = Gaussian(puck.spec, puck.space, puck.system.model)
    cloud, point = rng.normal(size=(4, 4)) @ rng.normal(size=(4, 30)), rng.normal(size=2)
    scales = cloud[:2].std(axis=1)[None, :, None]
    found = system.score(cloud[None, :, :, None], scales, 1, point[None, :, None])
    inverse = np.linalg.inv(np.cov(cloud[:2], bias=True))
    assert found.item() == pytest.approx(mahalanobis(point, cloud[:2].mean(axis=1), inverse))


def test_without_the_label_the_kinds_share_a_tree_and_cover_only_together(puck, puck_log, rng):
    fitted = fit_regions(puck.system, puck_log, rng, grouping="unlabelled")
    partition, coverage = fitted.calibration.partition, check_coverage(fitted, puck_log, rng)
    assert np.ptp(partition.roots) == 0 and len(partition.leaves) > 1
    assert coverage.overall.share == pytest.approx(0.9, abs=0.01)
    assert max(abs(part.share - 0.9) for part in coverage.strata.values()) > 0.02


def test_a_parameter_with_no_range_stays_as_it_is(puck, puck_log, rng):
    class Model(FunctionModel):
        parameters = {"gain": Parameter(1.0, 0.1, 2.0), "push": Parameter(0.3, 0.3, 0.3)}  # noqa: RUF012

        def step(self, states, actions, count, rng):
            return super().step(states, actions * self.parameters["gain"].value, count, rng)

    model = Model(puck.system.model._function, puck.spec.is_angle)
    values = fit_regions(replace(puck.system, model=model), puck_log, rng).calibration.model_values
    assert values == {"gain": pytest.approx(0.8, abs=0.1), "push": 0.3}


def test_sections_start_safely_and_hold_the_tightest_place():
    task = load_task("labyrinth", "hard")
    route, parts = task.mission().route, sections(Course("hard"))
    for part in parts:
        assert task.space.locate(np.array([part.start])).kinds[0] >= 0
        assert np.linalg.norm(np.subtract(task.space.maze.holes, part.start), axis=1).min() > 0.019
        assert route.length(np.array(part.start)) - part.finish > 0.16
    assert len({part.finish for part in parts}) == 3


def test_the_paired_test_counts_only_the_trials_that_differ():
    ours, other = [SOLVED] * 8 + [FELL] * 2, [SOLVED._replace(seconds=22.0)] * 2 + [FELL] * 8
    other[0] = SOLVED._replace(seconds=24.0)
    assert paired(other, ours)["falls_p"] == pytest.approx(2 / 2**6)
    assert paired(other, ours)["slower_by"] == 3 and paired(ours, ours)["falls_p"] == 1
    assert [outcomes(other)[key] for key in ("successes", "falls", "timeouts")] == [2, 8, 0]


def test_tuning_finds_a_known_optimum(rng):
    places, best = rng.uniform(-1, 1, (3000, 3)), np.array([0.4, -0.4, 0.0])
    chances = 0.05 * np.exp(((places - best) ** 2).sum(axis=1))
    results = [FELL._replace(seconds=20.0) if rng.random() < one else SOLVED for one in chances]
    assert tuning._best(places, results) == pytest.approx(best, abs=0.3)


@pytest.mark.parametrize("name", CONTENDERS)
def test_every_contender_is_tuned_within_its_ranges(name):
    knobs, ranges = tuning.tuned(name), tuning._ranges(name)
    assert knobs.keys() == ranges.keys()
    assert all(low <= knobs[key] <= high for key, (low, high) in ranges.items())
