"""The shield's rivals, and the benchmark's test for touches."""

import numpy as np
import pytest

from benchmarks._barn.bases import BASES
from benchmarks._barn.episode import run_episode
from benchmarks._barn.worlds import START, World
from capture_ros.robots.rover.rivals.approach import ApproachRule
from capture_ros.sim.course import Course
from capture_ros.world import Scan


def hits(x, y, count=6, stamp=None):
    return Scan([np.arctan2(y, x)] * count, [np.hypot(x, y)] * count, 10.0, stamp=stamp)


# With its padding, the footprint reaches 0.22 m ahead and 0.175 m aside.
@pytest.mark.parametrize(
    ("base", "wanted", "scan", "expected"),
    [
        ("nimble", (1, 0), hits(0.87, 0), (0.5, 0)),  # inside after 0.7 s, so 0.6 s of 1.2
        ("nimble", (1, 0), hits(0.87, 0, count=5), (1, 0)),  # too few points
        ("nimble", (1, 0), hits(0.87, 0.18), (1, 0)),  # it passes by
        ("nimble", (1, 0), hits(1.45, 0), (1, 0)),  # beyond the horizon
        ("nimble", (-1, 0), hits(0.215, 0), (0, 0)),  # already inside, so it may not even leave
        ("nimble", (0, 1), hits(0, 0.2), (0, 5 / 12)),  # inside once 0.2 cos t < 0.175, at 0.6 s
        ("omni", (0, 1, 0), hits(0, 0.525), (0, 0.25, 0)),  # inside after 0.4 s
        ("nimble", (1, 0), hits(5, 0, stamp=0), (0, 0)),  # stale
    ],
)
def test_the_approach_rule_matches_cases_worked_by_hand(base, wanted, scan, expected):
    task = BASES[base].task
    state = np.zeros(len(task.spec.state))
    decision = ApproachRule(task).step(2.0, state, np.array(wanted, float), scan)
    assert decision.action == pytest.approx(expected)


def test_the_approach_rule_allows_for_motion_since_the_scan():
    rule = ApproachRule(BASES["nimble"].task)
    wanted = np.array([1.0, 0])
    rule.step(0.0, np.array([0, 0, np.pi / 2, 1, 0]), wanted, None)
    scan = hits(1.17, 0, stamp=100_000_000)
    decision = rule.step(0.4, np.array([0, 0.4, np.pi / 2, 1, 0]), wanted, scan)
    assert decision.action == pytest.approx([0.5, 0])


@pytest.mark.parametrize(("gap", "end"), [(-0.01, "touched"), (0.01, "arrived")])
def test_an_episode_sees_a_graze_between_control_steps(gap, end):
    base = BASES["nimble"]
    coin = [[0.01, 0.01], [-0.01, 0.01], [-0.01, -0.01], [0.01, -0.01]]
    small = type(base)({**base.mapping, "footprint": coin}, base.body)

    def run(course):
        return run_episode(small, World(0, 10.0, course), lambda seen: np.array([2.0, 0]))

    x, y, _ = run(Course([[*(START[:2] - 5), 0.1]])).poses[20 * 20 + 9]  # half a period on
    assert run(Course([[x + 0.03 + gap, y, 0.02]])).end == end
