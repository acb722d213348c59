import signal
from array import array

import numpy as np
import pytest
from diagnostic_msgs.msg import DiagnosticStatus
from rclpy.qos import QoSProfile
from rclpy.serialization import serialize_message
from ros_stack import NODES

from capture_ros import msg, srv
from capture_ros.files.params_file import CONFIG, read_params
from capture_ros.nodes.base import LATCHED

NUMBERS = [0, 0.01, -1, 1e-300, 9e14, -9e14, 1e300, np.nan, np.inf]
WORDS = ["", "box", "running", "failure", "\N{SNOWMAN}", "x" * 5000, "os:system", "../"]


def junk(form, rng, sizes):
    """A message with arbitrary fields, whose lists often have the right lengths."""
    message = form()
    for name, kind in form.get_fields_and_field_types().items():
        if name == "constants" and rng.random() < 0.9:
            continue
        if kind == "sequence<double>":
            size, good = rng.choice([*sizes, *sizes, 0, 1, 1000]), rng.random() < 0.7
            setattr(message, name, array("d", rng.choice(NUMBERS[: 6 if good else 9], size)))
        elif kind == "string":
            setattr(message, name, str(rng.choice(WORDS)))
        elif kind == "uint32":
            setattr(message, name, int(rng.choice([0, 1, 7, 2**32 - 1])))
        elif "Obstacle" in kind or "Percept" in kind:
            inner = msg.Obstacle if "Obstacle" in kind else msg.Percept
            setattr(message, name, [junk(inner, rng, sizes)] * rng.integers(2))
    return message


def well_formed(values, *lengths):
    return len(values) in lengths and bool((np.abs(values) < 1e15).all())


def is_safe(demo, before, after):
    """Whether the action between two states was the plant's safe one."""
    if demo == "labyrinth":
        levelling = np.clip(-np.array(before.state[4:]) / 0.08, -0.5, 0.5)
        return after.applied == pytest.approx(levelling, abs=1e-4)
    return list(after.applied) == ([0, 0, 0] if demo == "peg" else list(before.applied))


@pytest.mark.parametrize("demo", ["labyrinth", "peg", "quadrotor"])
def test_each_node_is_killed_and_restarted(new_stack, request, rng, demo):
    stack, own = new_stack(demo), {"rate": 12, "use_sim_time": True}
    if demo == "labyrinth":
        request.getfixturevalue("marble_regions")
    if demo == "peg":
        own["fitted"] = request.getfixturevalue("peg_params").with_name("peg.npz")
    states, commands = stack.watch(msg.State, "state"), stack.watch(msg.Command, "command")
    flight, statuses = demo == "quadrotor", stack.statuses()
    ends = stack.watch(
        *((msg.Setpoint, "setpoint") if flight else (msg.PredictionRegions, "regions"))
    )
    names = [*read_params([CONFIG / f"{demo}.yaml"])]

    def runs():
        ends.clear()
        stack.until(
            lambda: (
                len({(one.episode, one.step) for one in ends}) > 5
                and states
                and states[-1].step > 3
            )
        )

    stack.start(*names, **own)
    runs()
    now = states[-1]
    seconds, period = (
        now.header.stamp.sec + now.header.stamp.nanosec / 1e9,
        {"labyrinth": 0.08, "peg": 1 / 15, "quadrotor": 0.05}[demo],
    )
    assert seconds == pytest.approx(period * now.step, abs=1e-3) or now.episode
    for name in rng.permutation(names).tolist():
        stack.stop(name, signal.SIGKILL)
        if name == "plant":
            listener = "navigator" if flight else "planner"
            stack.until(lambda: statuses[f"{listener}: input"].level == DiagnosticStatus.STALE)  # noqa: B023
        elif flight or name == "planner":
            states.clear()
            stack.until(lambda: len(states) > 12)
            last = commands[-1]
            later = [
                is_safe(demo, before, after)
                for before, after in zip(states, states[1:], strict=False)  # noqa: RUF007
                if after.step == before.step + 1
                and before.episode == last.episode
                and before.step >= last.step + 2
            ]
            assert all(later) and (later or states[-1].episode > last.episode)
        stack.start(name, **own)
        runs()
    states.clear()
    stack.until(lambda: any(state.outcome == "success" for state in states))


@pytest.mark.parametrize("demo", ["labyrinth", "quadrotor"])
def test_no_message_stops_a_node(new_stack, marble_regions, rng, demo):
    stack, sizes = new_stack(demo), (2, 6, 24, 48) if demo == "labyrinth" else (3, 12, 4)
    states, statuses = stack.watch(msg.State, "state"), stack.statuses()
    names = [*read_params([CONFIG / f"{demo}.yaml"])]
    topics = {"state": msg.State, "command": msg.Command}
    if demo == "labyrinth":
        topics |= {
            "particles": msg.Particles,
            "calibration": msg.Calibration,
            "widening": msg.Widening,
        }
    publishers = {
        form: stack.node.create_publisher(form, topic, LATCHED) for topic, form in topics.items()
    }
    stack.start(*names, rate=25)
    stack.until(lambda: states and states[-1].step and len(statuses) >= 2 * len(names))
    for _ in range(150):
        for form, publisher in publishers.items():
            data = serialize_message(junk(form, rng, sizes))
            publisher.publish(data[: rng.integers(4, len(data))] if rng.random() < 0.2 else data)
        stack.executor.spin_once(timeout_sec=0.01)
    for publisher in publishers.values():
        stack.node.destroy_publisher(publisher)
    statuses.clear()
    stack.until(lambda: all(f"{name}: input" in statuses for name in names))
    ends = stack.watch(
        *((msg.Setpoint, "setpoint") if demo == "quadrotor" else (msg.PredictionRegions, "regions"))
    )
    stack.until(lambda: len({one.step for one in ends}) > 20)
    assert "unanswered" in stack.output(names[-1])


def flood(stack, services, count):
    """Send requests in bursts, and return each with its reply."""
    clients = {
        name: stack.node.create_client(form, name, qos_profile=QoSProfile(depth=100))
        for name, (form, _) in services.items()
    }
    for name, (form, make) in services.items():
        stack.call(
            form,
            name,
            **{key: getattr(make(), key) for key in form.Request.get_fields_and_field_types()},
        )
    stack.until(lambda: all(client.service_is_ready() for client in clients.values()))
    answered = []
    while len(answered) < count:
        sent = [(name, make()) for name, (_, make) in services.items() for _ in range(25)]
        futures = [clients[name].call_async(one) for name, one in sent]
        answered += [
            (one, stack.result(future)) for (_, one), future in zip(sent, futures, strict=True)
        ]
    return answered


def test_ten_thousand_requests_are_answered_and_the_marble_arrives(stack, rng):
    states = stack.watch(msg.State, "state")
    stack.start(*NODES)
    stack.until(lambda: states and states[-1].step)
    good = srv.QueryRegion.Request(state=[0.03, 0.0, 0.02, 0.0, 0.0, 0.0], action=[0.1, 0.0])
    services = {
        "region_server/query": (
            srv.QueryRegion,
            lambda: good if rng.random() < 0.5 else junk(srv.QueryRegion.Request, rng, (6, 2)),
        ),
        "region_server/load": (srv.Load, lambda: junk(srv.Load.Request, rng, ())),
    }
    answered = flood(stack, services, 10_000)
    for request, reply in answered:
        valid = isinstance(request, srv.QueryRegion.Request) and (
            well_formed(request.state, 6)
            and well_formed(request.action, 2, 4, 6, 8)
            and well_formed(request.previous, 0, 2)
            and well_formed(request.history, *range(0, 1001, 8))
            and not (request.previous and request.history)
        )
        assert reply.ok == valid, (request, reply.message)
        assert valid or (reply.message and "the server failed" not in reply.message)
    assert sum(reply.ok and request is not good for request, reply in answered) > 10
    stack.until(lambda: any(state.outcome == "success" for state in states))


def test_no_request_is_safe_or_succ_by_mistake(new_stack, rng):
    stack = new_stack("quadrotor")
    stack.start("roa_verifier", "trajectory_checker")
    services = {
        "trajectory_checker/check": (
            srv.CheckTrajectory,
            lambda: junk(srv.CheckTrajectory.Request, rng, (12, 12, 3, 4)),
        ),
        "roa_verifier/query": (srv.QueryRoa, lambda: junk(srv.QueryRoa.Request, rng, (12, 1200))),
    }
    answered = flood(stack, services, 500)
    assert 10 < sum(reply.ok for _, reply in answered) < 490
    for request, reply in answered:
        assert reply.ok or (reply.message and "the server failed" not in reply.message)
        if len(request.constants):
            assert not reply.ok, "the task has none"
        elif hasattr(reply, "verdict"):
            valid = well_formed(request.state, 12) and well_formed(request.setpoint, 0, 3, 12)
            if not valid:
                assert not reply.ok, request
            elif not request.obstacles and np.abs(request.setpoint).sum() < 1e14:
                assert reply.ok, (request, reply.message)
            assert reply.verdict == "unknown" or (reply.ok and np.abs(request.state[3:]).max() < 9)
        else:
            assert reply.ok == well_formed(request.states, 12, 1200), (request, reply.message)
        if hasattr(reply, "labels") and reply.ok:
            far = np.abs(np.reshape(request.states, (-1, 12))).max(axis=1) > 9
            assert (np.array(reply.labels)[far] == "unc").all()


def test_a_late_server_and_signals_during_a_call(new_stack):
    stack = new_stack("quadrotor")
    states = stack.watch(msg.State, "state")
    stack.start("plant", "navigator", "trajectory_checker")
    stack.until(lambda: "roa_verifier/query is not running" in stack.output("navigator"))
    assert not any(state.step for state in states)
    stack.start("roa_verifier")
    stack.until(lambda: states and states[-1].step)
    stack.processes["trajectory_checker"].send_signal(signal.SIGSTOP)
    stack.until(lambda: "trajectory_checker/check did not answer" in stack.output("navigator"))
    stack.processes["trajectory_checker"].send_signal(signal.SIGCONT)
    setpoints = stack.watch(msg.Setpoint, "setpoint")
    stack.until(lambda: setpoints)

    client = stack.node.create_client(srv.QueryRoa, "roa_verifier/query")
    stack.until(client.service_is_ready)
    for _ in range(20):
        client.call_async(srv.QueryRoa.Request(states=[0.0] * 12_000))
    assert stack.call(srv.QueryRoa, "roa_verifier/query", states=[0.0] * 12).ok
    assert stack.stop("roa_verifier", signal.SIGTERM) == stack.stop("navigator") == 0
