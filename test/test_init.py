"""`capture init` writes a task that reads its bag rightly, for each usual kind of robot."""

import json
import shlex
from pathlib import Path

import numpy as np
import pytest
from robot_bags import TICKS, drive, lagging, recording, steps, turned

from capture_ros.errors import InputError
from capture_ros.files.log_files import read_logs
from capture_ros.tasks import load_task

ROVER = drive(steps([1, 0, 0, 1.5]))
OTHER = drive(steps([1, 0, 0, 1.5], seed=1))
OMNI = drive(steps([1, 0.5, 0, 1.5]))
PLANAR = ("x", "y", "heading")


@pytest.fixture
def init(command):
    """Gives the keys of the task file that is written, and what is printed."""

    def init(*options):
        Path("task.yaml").unlink(missing_ok=True)
        printed = json.loads(command("init", "bag", "--out", "task.yaml", "--json", *options))
        spec = load_task("task.yaml").spec
        assert spec == load_task(printed["keys"]).spec
        return spec, printed

    return init


def record_rover(motion=ROVER, twists=None):
    with recording() as bag:
        bag.odometry("/odom", motion.poses, motion.own if twists is None else twists)
        bag.twists("/cmd_vel", motion.commands, ticks=range(0, TICKS, 2))


def test_a_rover_has_the_usual_names_and_its_bag_reads_back(init):
    record_rover()
    spec, printed = init()
    assert (spec.state, spec.action) == ((*PLANAR, "speed", "turn"), ("drive", "steer"))
    assert (spec.pose, spec.angles, spec.configuration) == (PLANAR, ("heading",), ("x", "y"))
    assert (spec.period, spec.regions.steps) == (0.1, 10)
    commands = ROVER.commands[:, [0, 3]]
    assert [*spec.controls.values()] == [*zip(commands.min(0), commands.max(0), strict=True)]
    log = read_logs("bag", spec)
    assert len(log.states) == printed["rows"]
    rows = np.column_stack([ROVER.poses[:, :2], ROVER.own[:, [0, 3]]])
    assert np.abs(log.states[:, None, [0, 1, 3, 4]] - rows).max(2).min(1).max() < 1e-6
    text = Path("task.yaml").read_text()
    Path("edited.yaml").write_text(text.replace("# foot", "foot").replace("# command_", "command_"))
    edited = load_task("edited.yaml").spec
    assert (spec.footprint, spec.command_timeout) == ((), None)
    assert (len(edited.footprint), edited.command_timeout) == (4, 0.5)


def test_it_ends_with_the_next_two_commands(command):
    record_rover()
    lines = command("init", "bag", "--out", "my robot.yaml").splitlines()
    assert [shlex.split(line)[1:] for line in lines[-2:]] == [
        ["regions", "fit", "my robot.yaml", "bag", "--out", "my robot.npz"],
        ["regions", "check", "my robot.yaml", "my robot.npz", "bag", "--plot", "my robot.png"],
    ]


def test_nothing_is_overwritten_and_bad_input_writes_nothing(command):
    record_rover()
    Path("mine.yaml").write_text("period: 0.3")
    for arguments, complaint in (
        ("bag --out mine.yaml", "mine.yaml: exists, and is kept"),
        ("bag --out bag/task.yaml", "uses that file too"),
        ("absent --out new.yaml", "absent: no such file"),
        ("mine.yaml --out new.yaml", "mine.yaml: is not a bag"),
        ("bag --out new.yaml --state /cmd_vel", "--state /cmd_vel: .*give one of /odom"),
        ("bag --out new.yaml --frame base_link", "--frame base_link: is not a child"),
        ("bag --out new.yaml --period nan", "--period is nan"),
    ):
        with pytest.raises(InputError, match=complaint):
            command("init", *arguments.split())
    with recording("commands") as bag:
        bag.twists("/cmd_vel", ROVER.commands)
    with pytest.raises(InputError, match="commands: no topic has .* where the robot is"):
        command("init", "commands", "--out", "new.yaml")
    assert [file.read_text() for file in Path().glob("*.yaml")] == ["period: 0.3"]


def test_the_topics_are_chosen_by_their_data_or_by_the_user(init):
    with recording() as bag:
        bag.odometry("/odom", ROVER.poses, ROVER.own)
        bag.odometry("/odometry/filtered", ROVER.poses, ROVER.own)
        bag.odometry("/stuck/filtered", 0 * ROVER.poses, 0 * ROVER.own)
        bag.poses("/slam_pose", ROVER.poses, ticks=range(0, TICKS, 20))
        bag.joints("/joint_states", ["left", "right"], position=ROVER.poses[:, :2])
        bag.twists("/cmd_vel", np.vstack([ROVER.commands[:150], OTHER.commands[150:]]))
        bag.twists("/cmd_vel_joy", 0 * ROVER.commands)
        bag.twists("/mux/out", ROVER.commands)
        bag.stamped_twists("/velocity", ROVER.own)
    spec, printed = init()
    assert [*spec.topics] == ["/odometry/filtered", "/mux/out"]
    assert printed["passed_over"] == {
        "/stuck/filtered": "does not move",
        "/slam_pose": "comes at under 3 Hz",
        "/joint_states": "says less about how the robot moves",
        "/odom": "is not the fused estimate",
        "/cmd_vel_joy": "is always zero",
        "/cmd_vel": "explains less of the motion",
    }
    spec, _ = init("--state", "odom", "--action", "/cmd_vel", "--period", 0.25)
    assert ([*spec.topics], spec.regions.steps) == (["/odom", "/cmd_vel"], 4)


def test_two_robots_are_not_mixed(init):
    with recording() as bag:
        for name in "ab":
            bag.odometry(f"/{name}/odom", ROVER.poses, ROVER.own)
            bag.twists(f"/{name}/cmd_vel", ROVER.commands)
    assert [*init("--state", "/b/odom")[0].topics] == ["/b/odom", "/b/cmd_vel"]
    assert [*init("--action", "/b/cmd_vel")[0].topics] == ["/b/odom", "/b/cmd_vel"]


@pytest.mark.parametrize(
    ("motion", "twists", "velocities", "world_frame"),
    [
        (OMNI, OMNI.own, ("speed", "sideways", "turn"), ()),
        (ROVER, ROVER.world, ("vx", "vy", "turn"), (("vx", "vy"),)),
        (ROVER, 0 * ROVER.own, (), ()),
    ],
)
def test_the_twist_is_judged_against_the_poses(init, motion, twists, velocities, world_frame):
    record_rover(motion, twists)
    spec, _ = init()
    assert (spec.state, spec.world_frame, spec.pose) == (PLANAR + velocities, world_frame, PLANAR)
    assert ("strafe" in spec.action) == (motion is OMNI)


def test_a_hill_is_not_flight(init):
    record_rover(ROVER._replace(poses=ROVER.poses + np.outer(ROVER.poses[:, 1], [0, 0, 0.3, 0])))
    assert init()[0].pose == PLANAR


@pytest.mark.parametrize(("hertz", "period"), [(200, 0.05), (12, 0.1), (4.6, 0.2)])
def test_the_period_is_one_to_control_at(init, hertz, period):
    with recording() as bag:
        bag.odometry("/odom", ROVER.poses, ROVER.own, spacing=int(1e9 / hertz))
        bag.twists("/cmd_vel", ROVER.commands, spacing=int(1e9 / hertz))
    spec, _ = init()
    assert (spec.period, spec.period * spec.regions.steps) == (period, 1)


@pytest.mark.parametrize("stamped", [False, True])
def test_a_car_whose_type_is_not_installed(init, stamped):
    speeds, angles = steps([2, 0.4]).T
    car = drive(np.column_stack([speeds, 0 * speeds, 0 * speeds, speeds * np.tan(angles) / 0.3]))
    with recording() as bag:
        bag.odometry("/odom", car.poses, car.own)
        bag.ackermann("/drive", speeds, angles, stamped)
    spec, _ = init()
    assert spec.controls == {
        "drive": (speeds.min(), speeds.max()),
        "steer": (angles.min(), angles.max()),
    }


@pytest.mark.parametrize("in_world", [False, True])
def test_a_drone_with_its_pose_and_twist_apart(init, in_world):
    drone = drive(steps([1, 1, 0.5, 2]), in_world)
    with recording() as bag:
        bag.poses("/mavros/local_position/pose", drone.poses)
        bag.stamped_twists("/mavros/local_position/velocity_local", drone.world)
        bag.stamped_twists("/mavros/setpoint_velocity/cmd_vel", drone.commands)
    spec, _ = init()
    assert spec.state == ("x", "y", "z", "heading", "vx", "vy", "climb", "turn")
    assert spec.action == ("drive", "strafe", "lift", "steer")
    assert spec.pose == spec.state[: 3 if in_world else 4]
    assert spec.world_frame == (() if in_world else (("vx", "vy"),))


def test_a_drone_that_is_sent_to_places(init):
    goals = steps([2, 2, 1, 0])
    with recording() as bag:
        bag.poses("/pose", lagging(goals))
        bag.poses("/setpoint_position", goals)
    spec, _ = init()
    assert (spec.setpoint, spec.configuration, spec.pose) == (("x", "y", "z"), ("x", "y", "z"), ())
    assert spec.setpoint_actions == spec.action == ("setpoint_x", "setpoint_y", "setpoint_z")


def test_a_measured_twist_is_not_taken_for_a_command(init):
    with recording() as bag:
        bag.poses("/mocap/pose", ROVER.poses)
        bag.stamped_twists("/mocap/twist", ROVER.own)
    spec, printed = init()
    assert (spec.state, spec.action) == ((*PLANAR, "speed", "turn"), ())
    assert "No commands were found" in printed["notes"][0]


def test_a_pose_that_is_only_on_tf(init):
    with recording() as bag:
        bag.transforms("map", "odom", OTHER.poses)
        bag.transforms("odom", "base_link", ROVER.poses)
        bag.transforms("odom", "person", OTHER.poses)
        bag.twists("/cmd_vel", ROVER.commands)
    for options, motion in (((), ROVER), (("--frame", "person"), OTHER)):
        spec, _ = init(*options)
        assert spec.state == spec.pose == PLANAR
        assert read_logs("bag", spec).states[-1, :2] == pytest.approx(
            motion.poses[-1, :2], abs=0.06
        )


@pytest.mark.parametrize("form", ["JointState", "positions", "velocities", "Float64"])
def test_an_arm(init, form):
    commands = steps([1, 2])
    positions = lagging(commands).cumsum(axis=0) / 20 if form == "velocities" else lagging(commands)
    with recording() as bag:
        rows = np.column_stack([np.ones(TICKS), positions])
        names = ["finger", "shoulder", "arm/elbow"]
        bag.joints("/joint_states", names, position=rows, velocity=np.gradient(rows, 0.05, axis=0))
        bag.poses("/hand", ROVER.poses)
        if form == "JointState":
            bag.joints("/joint_command", names[:0:-1], position=commands[:, ::-1])
        elif form == "Float64":
            for name, column in zip("ba", commands.T, strict=True):
                bag.topic(f"/{name}/command", "std_msgs/Float64", [{"data": x} for x in column])
        else:
            messages = [{"data": row} for row in commands.tolist()]
            bag.topic("/arm/commands", "std_msgs/Float64MultiArray", messages)
    spec, _ = init()
    assert spec.state == ("shoulder", "arm_elbow", "shoulder_velocity", "arm_elbow_velocity")
    assert (spec.configuration, spec.pose) == (spec.state[:2], ())
    assert spec.setpoint == (() if form == "velocities" else spec.configuration)
    assert read_logs("bag", spec).actions[-1].tolist() == commands[-1].tolist()


@pytest.mark.parametrize("timeout", [0.5, None])
def test_a_timeout_is_seen_where_the_robot_stops_in_silence(init, timeout):
    commands = np.tile([0.5, 0, 0, 0.3], (TICKS, 1))
    phase = np.arange(TICKS) % 75  # a second of commands, and then silence
    commands[phase < 8] = 0
    obeyed = commands * (phase < 20 + 20 * (timeout or 9))[:, None]
    rover = drive(obeyed)
    with recording() as bag:
        bag.odometry("/odom", rover.poses, rover.own)
        bag.twists("/cmd_vel", commands, ticks=np.flatnonzero(phase <= 20).tolist())
    assert init()[0].command_timeout == pytest.approx(timeout, abs=0.11)


def test_a_published_footprint_is_put_in_the_robots_frame(init):
    corners = np.array([[0.3, 0.2], [-0.1, 0.2], [-0.1, -0.2], [0.3, -0.2]])
    polygons = [
        {"polygon": {"points": [{"x": x, "y": y} for x, y in turned(corners, row[3]) + row[:2]]}}
        for row in ROVER.poses
    ]
    with recording() as bag:
        bag.odometry("/odom", ROVER.poses, ROVER.own)
        for name, frame in (("global", "map"), ("local", "odom")):
            topic = f"/{name}_costmap/published_footprint"
            bag.topic(topic, "geometry_msgs/PolygonStamped", polygons, frame, range(0, TICKS, 10))
    assert np.array(init()[0].footprint) == pytest.approx(corners)
