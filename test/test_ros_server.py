import signal
import time

import numpy as np
import pytest
from conftest import PUCK
from joblib import cpu_count
from visualization_msgs.msg import Marker, MarkerArray

from capture_ros import msg
from capture_ros.nodes import convert
from capture_ros.regions import Inputs

STATE, STILL = [0.03, 0.02, 0.02, 0.0, 0.01, 0.0], [0.0, 0.0]


def test_queries_match_the_library_and_bad_ones_get_a_reason(stack, marble_regions, rng):
    stack.start("region_server")
    for state, action, reason in [
        ([], [], "action has 0 values; give 2"),
        (STATE[:4], STILL, "state has 4 values; give 6"),
        (STATE, [0.0] * 3, "action has 3 values"),
        (STATE, [0.0] * 10, "step 5 is not calibrated"),
        ([np.nan, *STATE[1:]], STILL, "x is nan"),
        (STATE, [1e300, 0.0], "motor_x is 1e+300"),
    ]:
        reply = stack.query(state, action)
        assert not reply.ok and reason in reply.message
    points = rng.normal((0.03, 0.02), 0.004, (2000, 2))
    for steps in (1, 3):
        reply = stack.query(STATE, STILL * steps)
        assert (reply.ok, reply.message, reply.region.steps_ahead) == (True, "", steps)
        expected = marble_regions.region(STATE, [STILL] * steps, rng).contains(points)
        assert expected.any() and np.array_equal(
            convert.region(reply.region).contains(points), expected
        )
    informed = stack.query(STATE, STILL * 3, previous=STILL).region
    assert informed.upper[1] - informed.lower[1] < reply.region.upper[1] - reply.region.lower[1]
    reply = stack.query([0.03, 5, 0.02, 0, 0, 0], STILL)
    assert reply.ok and "unbounded" in reply.message and np.isinf(reply.region.thresholds).all()


def test_a_users_task_and_fitted_file(new_stack, puck_files):
    stack = new_stack()
    stack.start("region_server", task=PUCK, fitted=puck_files[1])
    region = convert.region(stack.query([0.0, 0.0, 0.0, 0.0], [-1, -1]).region)
    assert region.contains([[0, 0], [0.5, 0.3], [-0.01, 0]]).tolist() == [True, False, False]


def test_two_stacks_keep_their_own_alpha(new_stack, marble_regions):
    first, second = new_stack(), new_stack()
    first.start("region_server", alpha="1e-1", alhpa=0.5)
    second.start("region_server", alpha=0.3)
    wide, narrow = (stack.query(STATE, STILL).region for stack in (first, second))
    assert (wide.alpha, narrow.alpha) == (0.1, 0.3)
    assert wide.thresholds[0] > narrow.thresholds[0]
    assert "unknown key 'alhpa'; did you mean alpha?" in first.output("region_server")


def test_a_nan_parameter_is_refused(stack):
    stack.start("region_server", alpha=".nan")
    assert stack.processes["region_server"].wait(60) == 2
    assert "alpha" in stack.output("region_server")


def test_a_restarted_server_answers_again(stack):
    assert not stack.client.wait_for_service(0.5)
    stack.start("region_server")
    before = stack.query(STATE, STILL).region.thresholds
    assert stack.stop("region_server", signal.SIGTERM) == 0
    stack.start("region_server")
    assert stack.query(STATE, STILL).region.thresholds == before


def test_markers_for_unbounded_and_shrinking_regions(stack, marble_regions, rng):
    markers = stack.watch(MarkerArray, "markers/regions")
    particles = stack.node.create_publisher(msg.Particles, "particles", 10)
    stack.start("region_server")

    def shown(state):
        inputs = Inputs.of(np.array(state)[:, None], np.zeros((1, 2, 1)))
        cloud = marble_regions.with_history.forecast(inputs, rng).particles
        message = msg.Particles(state=state, actions=STILL, particles=convert.floats(cloud))
        stack.until(
            lambda: (
                particles.get_subscription_count()
                and stack.node.count_publishers("markers/regions")
            )
        )
        particles.publish(msg.Particles(state=state, actions=STILL, particles=[1.0]))
        for _ in range(3):  # any answer to an earlier state has then passed
            markers.clear()
            stack.until(lambda: particles.publish(message) or time.sleep(0.1) or markers)
        stack.until(lambda: stack.query(STATE, STILL))
        clear, *drawn = markers[-1].markers
        assert clear.action == Marker.DELETEALL
        assert all(
            one.points and np.isfinite([(p.x, p.y) for p in one.points]).all() for one in drawn
        )
        return {one.ns for one in drawn}

    assert shown([0.03, 5.0, 0.02, 0.0, 0.0, 0.0]) == {"free", "edge", "corner"}
    assert shown(STATE) == {"free"}


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_during_first_calibration_leaves_nothing(new_stack, number):
    if cpu_count() < 2:
        pytest.skip("one core starts no worker")
    stack = new_stack()
    stack.start("region_server", maze="easy")
    stack.until(lambda: len(stack.leftovers("region_server")) > 2)
    assert stack.stop("region_server", number) == 0
    stack.until(lambda: not stack.leftovers("region_server"), 30)
