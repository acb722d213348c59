import numpy as np
import pandas as pd
import pytest
from rosbags.rosbag2 import StoragePlugin, Writer

from capture_ros.demo.bag import message_writer
from capture_ros.errors import InputError
from capture_ros.files.log_files import read_logs
from capture_ros.tasks.task_file import TaskFile, read_task_file

TOPICS = {
    "/pose": {"x": "pose.position.x", "a": "yaw(pose.orientation)"},
    "joints": {"q": "position[elbow]"},
    "/cmd": {"u": "linear.x"},
}
SPEC = TaskFile(state=["x", "a", "q"], action=["u"], angles=["a"], period=0.1, topics=TOPICS)
EPOCH = 1_800_000_000 * 10**9


def record(path, plugin=StoragePlugin.MCAP, clock=lambda t: EPOCH + t, dropped=(0, 0)):
    """With x = t, a = 2 t and q = -t, at 33 and 14 Hz; and the whole second as a command."""
    with Writer(path, version=8, storage_plugin=plugin) as bag:
        write = message_writer(bag)
        for ms in range(4000):
            t, stamp = ms / 1000, clock(ms * 10**6)
            header, heard = (
                {"stamp": {"sec": stamp // 10**9, "nanosec": stamp % 10**9}},
                EPOCH + ms * 10**6,
            )
            if ms % 30 == 0:
                pose = {"position": {"x": t}, "orientation": {"z": np.sin(t), "w": np.cos(t)}}
                write("/pose", "geometry_msgs/msg/PoseStamped", heard, header=header, pose=pose)
            if ms % 70 == 0 and not dropped[0] < t < dropped[1]:
                order = 1 if ms % 140 else -1
                joints = {"name": ["wrist", "elbow"][::order], "position": [9, -t][::order]}
                write("/arm/joints", "sensor_msgs/msg/JointState", heard, header=header, **joints)
            if ms % 1000 == 0:
                write("/cmd", "geometry_msgs/msg/Twist", heard, linear={"x": t})
    return path


@pytest.mark.parametrize("plugin", StoragePlugin)
@pytest.mark.parametrize("clock", [lambda t: EPOCH + t, lambda t: t + 5 * 10**9])
def test_topics_at_their_own_rates_become_rows(tmp_path, plugin, clock):
    bag = record(tmp_path / "bag", plugin, clock)
    t = np.arange(40) / 10
    for path in (bag, next(bag.glob("bag*"))):
        log = read_logs([path], SPEC)
        assert log.states == pytest.approx(np.column_stack([t, np.angle(np.exp(2j * t)), -t]))
        assert log.actions[:, 0].tolist() == np.floor(t).tolist() and not log.runs.any()


def test_a_dropout_is_not_bridged(tmp_path, caplog):
    log = read_logs([record(tmp_path / "bag", dropped=(1, 2))], SPEC)
    assert not ((log.states[:, 0] > 0.99) & (log.states[:, 0] < 2.02)).any()
    assert log.runs[-1] == 1 and "across 1 gap" in caplog.text


@pytest.mark.parametrize(
    ("topics", "complaint"),
    [
        ({}, "add 'topics:'.*/arm/joints, /cmd, /pose"),
        ({"/absent": TOPICS["/pose"]}, "'/absent' must match one topic"),
        ({**TOPICS, "/cmd": {"u": "linear.w"}}, "a Twist has no number at 'linear.w'"),
        ({**TOPICS, "joints": {"q": "position[knee]"}}, "no message on /arm/joints gives 'q'"),
    ],
)
def test_a_wrong_mapping_is_named(tmp_path, topics, complaint):
    with pytest.raises(InputError, match=complaint):
        read_logs([record(tmp_path / "bag")], SPEC.model_copy(update={"topics": topics}))


def test_a_cut_bag_is_refused(tmp_path):
    file = next(record(tmp_path / "bag").glob("*.mcap"))
    file.write_bytes(file.read_bytes()[:5000])
    with pytest.raises(InputError, match="bag_0.mcap|bag.mcap"):
        read_logs([file], SPEC)


def test_parquet_reads_like_csv(tmp_path):
    times = pd.date_range("2026-01-01", periods=4, freq="100ms", tz="UTC").delete(2)
    frame = pd.DataFrame(
        {"t": times, "X": [1, 2, 3], "a": 0.5, "q": [4.0, 5, 6], "u": 1, "note": "n"}
    )
    frame.to_parquet(tmp_path / "log.parquet")
    frame.to_csv(tmp_path / "log.csv")
    log = read_logs([tmp_path / "log.parquet", tmp_path / "log.csv"], SPEC)
    assert log.states.tolist() == [[1, 0.5, 4], [2, 0.5, 5], [3, 0.5, 6]] * 2
    assert log.runs.tolist() == [0, 0, 1, 2, 2, 3]


def test_a_file_past_the_limit_is_refused_unread(tmp_path):
    with (path := tmp_path / "huge").open("wb") as file:
        file.truncate(5 * 10**9)
    for read in (lambda: read_logs([path], SPEC), lambda: read_task_file(path)):
        with pytest.raises(InputError, match="has 5,000 MB, and the limit is"):
            read()


def write_drives(
    path, starts=(0,), first_command=0, frame="odom", plugin=StoragePlugin.MCAP, is_simulated=False
):
    """Drives of 2 s with x = t and y = -t on /tf, beside a wheel; the clock begins at `starts`."""
    with Writer(path, version=8, storage_plugin=plugin) as bag:
        write = message_writer(bag)
        for drive, start in enumerate(starts):
            for ms in range(0, 2000, 50):
                heard = EPOCH + (2000 * drive + ms) * 10**6
                if is_simulated:  # the recorder is on the robot's clock
                    heard = (start * 1000 + ms) * 10**6
                for child, parent, age in (("base", "odom", 30), ("wheel", "base", 0)):
                    seconds, nanoseconds = divmod((start * 1000 + ms - age) * 10**6, 10**9)
                    header = {"stamp": {"sec": seconds, "nanosec": nanoseconds}, "frame_id": parent}
                    x = (ms - age) / 1000 if child == "base" else 9
                    move = {"translation": {"x": x}}
                    one = {"header": header, "child_frame_id": child, "transform": move}
                    write("/tf", "tf2_msgs/msg/TFMessage", heard, transforms=[one])
                header = {**header, "frame_id": frame}
                point = {"y": -ms / 1000}
                write("/fix", "geometry_msgs/msg/PointStamped", heard, header=header, point=point)
                if ms >= first_command:
                    write("/cmd", "geometry_msgs/msg/Twist", heard, linear={"x": drive + 1})
    return path


def on_tf(index):
    topics = {
        "/tf": {"x": f"transforms[{index}].transform.translation.x"},
        "/fix": {"y": "point.y"},
        "/cmd": {"u": "linear.x"},
    }
    return TaskFile(state=["x", "y"], action=["u"], period=0.1, topics=topics)


def test_a_transform_is_chosen_by_its_frame_and_has_its_own_stamp(tmp_path):
    bag = write_drives(tmp_path / "bag", starts=[50])
    log = read_logs(bag, on_tf("base"))
    assert len(log.states) == 19 and log.states[:, 0] == pytest.approx(-log.states[:, 1])
    with pytest.raises(InputError, match=r"'base', and at times 'wheel'.*transforms\[base\]"):
        read_logs(bag, on_tf(0))


def test_poses_in_two_frames_are_refused(tmp_path):
    with pytest.raises(
        InputError, match="/fix has a pose in the frame 'map', where 'odom' is needed"
    ):
        read_logs(write_drives(tmp_path / "bag", starts=[50], frame="map"), on_tf("base"))


@pytest.mark.parametrize("plugin", StoragePlugin)
@pytest.mark.parametrize("is_simulated", [False, True])
def test_each_start_of_the_clock_is_an_episode(tmp_path, plugin, is_simulated):
    bag = write_drives(tmp_path / "bag", [50, 50], plugin=plugin, is_simulated=is_simulated)
    log = read_logs(bag, on_tf("base"))
    assert log.runs.tolist() == log.episodes.tolist() == [0] * 19 + [1] * 19
    assert (log.actions[:, 0] == log.runs + 1).all()


def test_a_recording_may_begin_long_before_the_first_command(tmp_path):
    log = read_logs(write_drives(tmp_path / "bag", [50], first_command=1500), on_tf("base"))
    assert log.states[:, 0] == pytest.approx(1.47 + np.arange(5) / 10) and not log.runs.any()
