import numpy as np
from conftest import PUCK, TEST
from diagnostic_msgs.msg import DiagnosticStatus
from ros_stack import NODES

from capture_ros import msg, srv
from capture_ros.nodes import convert
from capture_ros.nodes.base import LATCHED
from capture_ros.regions import save_regions

STATE, STILL = [0.03, 0.02, 0.02, 0.0, 0.01, 0.0], [0.0, 0.0]


def width(region):
    return region.upper[0] - region.lower[0]


def test_a_drift_is_noticed_refitted_and_recalibrated_for(
    stack, marble_regions, puck_files, tmp_path
):
    reports, commands = stack.watch(msg.Coverage, "coverage"), stack.watch(msg.Command, "command")
    statuses = stack.statuses()
    stack.start(*NODES[1:])
    fitted = stack.query(STATE, STILL).region
    regions = stack.watch(msg.PredictionRegions, "regions")
    calibrations = stack.watch(msg.Calibration, "calibration", LATCHED)
    stack.start("plant", lockstep=True, drift="disturbance,delay", drift_step=150)
    stack.until(lambda: reports and reports[-1].standing == "recovered")
    alarm = next(index for index, one in enumerate(reports) if one.alarms)
    assert alarm < 220 and reports[alarm - 1].evidence < 1 == reports[alarm - 1].widening
    assert reports[-1].kinds == ["all", "free", "edge", "corner"]
    assert 1 < max(one.widening for one in reports) < 15
    stack.until(lambda: commands[-1].calibration.startswith(f"{calibrations[-1].name}+"))
    refit = calibrations[-1]
    assert convert.calibrated(refit, marble_regions.system).fit.dead_time == 1
    stack.until(lambda: regions[-1].regions[0].calibration.startswith(calibrations[-1].name))
    assert width(stack.query(STATE, STILL).region) > 1.5 * width(fitted)
    stack.until(lambda: "widened" in statuses["region_server: coverage"].message)
    assert statuses["region_server: coverage"].level != DiagnosticStatus.OK

    def planned_with(name):
        stack.until(lambda: commands[-1].calibration.partition("+")[0] == name.partition("+")[0])

    early = stack.call(srv.Recalibrate, "region_server/recalibrate", steps=5)
    assert not early.ok and "takes 100 steps" in early.message
    for _ in range(20):  # until there are 100 steps that the last refit has not seen
        enough = len(reports) + 30
        stack.until(lambda enough=enough: len(reports) > enough)
        if (fresh := stack.call(srv.Recalibrate, "region_server/recalibrate")).ok:
            break
    assert fresh.ok and fresh.calibration not in (fitted.calibration, early.calibration)
    planned_with(fresh.calibration)
    wide = stack.query(STATE, STILL).region
    assert width(wide) > 1.5 * width(fitted)

    assert not any(
        stack.set_alpha("region_server", bad).successful for bad in (np.nan, 1, "a", None)
    )
    assert not stack.set_alpha("planner", 0.3).successful
    assert stack.set_alpha("region_server", 0.3).successful
    narrow = stack.query(STATE, STILL).region
    assert narrow.alpha == 0.3 and narrow.calibration != wide.calibration
    planned_with(narrow.calibration)

    (tmp_path / "trap.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    for path in (puck_files[1], PUCK, tmp_path / "trap.py", f"{tmp_path}/trap.py:x", tmp_path, ""):
        reply = stack.call(srv.Load, "region_server/load", path=str(path))
        assert not reply.ok and str(path) in reply.message
    assert not (tmp_path / "ran").exists()
    save_regions(tmp_path / "new.npz", marble_regions)
    assert stack.set_alpha("region_server", 0).successful
    assert stack.call(srv.Load, "region_server/load", path=str(tmp_path / "new.npz")).ok
    planned_with(fitted.calibration)


def test_the_checker_widens_changes_alpha_and_loads(new_stack, rng):
    stack, folder = new_stack(None), TEST / "data/format_1/closed_loop"
    reports, states = (
        stack.watch(msg.Coverage, "coverage"),
        stack.node.create_publisher(msg.State, "state", 100),
    )
    stack.start("trajectory_checker", task=folder / "task.yaml", fitted=folder / "spectral.npz")
    stack.start("roa_verifier", task=folder / "task.yaml")

    def check():
        return stack.call(srv.CheckTrajectory, "trajectory_checker/check", state=[0.25, 1.1])

    before = check()
    stack.until(
        lambda: states.get_subscription_count() == 2 and stack.node.count_publishers("coverage")
    )
    for episode in range(40):  # a cart whose motor has died
        for step in range(12):
            states.publish(msg.State(episode=episode, step=step, state=[0.05 * step, 1.0]))
            check()  # the checker takes a state between two calls, so its queue never overflows
    stack.until(lambda: reports and reports[-1].alarms)
    after = check()
    assert (before.verdict, after.verdict) == ("safe", "unsafe") and reports[-1].alarms == 1
    assert after.band.calibration.startswith(f"{before.band.calibration}+")
    assert not stack.call(srv.Load, "trajectory_checker/load", path=str(folder / "roa.npz")).ok
    assert stack.call(srv.Load, "trajectory_checker/load", path=str(folder / "spectral.npz")).ok
    assert (check().verdict, check().band.calibration) == ("safe", before.band.calibration)
    assert stack.set_alpha("trajectory_checker", 1e-6).successful
    assert check().verdict == "unknown" and not convert.band(check().band).bounded
    loaded = stack.call(srv.Load, "roa_verifier/load", path=str(folder / "roa.npz"))
    answer = stack.call(srv.QueryRoa, "roa_verifier/query", states=[0.0, 0.5] * 100)
    assert (answer.calibration, answer.labels) == (loaded.calibration, ["succ"] * 100)
