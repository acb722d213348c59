"""Bags in every form that recorders leave them, and with types that they may not define."""

import sqlite3
from contextlib import closing

import pytest
from rosbags import rosbag1
from rosbags.rosbag2 import CompressionFormat, CompressionMode, StoragePlugin, Writer
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from capture_ros.errors import InputError
from capture_ros.files.bag_files import open_bag
from capture_ros.files.log_files import read_logs
from capture_ros.tasks import load_task

WHEEL = "cart_msgs/msg/Wheel"
FILES = {"Wheel": "Pose pose\ngeometry_msgs/Pose2D place\n", "Pose": "float64 angle\n"}
TASK = {"state": ["a"], "period": 0.1, "topics": {"/wheel": {"a": "pose.angle"}}}
SERVICE = "=" * 80 + "\nSRV: cart_msgs/srv/Add\nint64 a\n---\nint64 sum\n"
STORE = get_typestore(Stores.ROS2_JAZZY)
for stem, text in FILES.items():
    STORE.register(get_types_from_msg(text, f"cart_msgs/msg/{stem}"))


def write_wheel(bag, serialize, ticks):
    connection = bag.add_connection("/wheel", WHEEL, typestore=STORE)
    place = STORE.types["geometry_msgs/msg/Pose2D"](0, 0, 0)
    for tick in ticks:
        message = STORE.types[WHEEL](STORE.types["cart_msgs/msg/Pose"](tick), place)
        bag.write(connection, 10**18 + tick * 10**8, serialize(message, WHEEL))


def record(path, plugin=StoragePlugin.MCAP, ticks=range(5), compression=None, service=None):
    """A wheel whose angle counts the ticks, and perhaps the events of a service so defined."""
    bag = Writer(path, version=8, storage_plugin=plugin)
    if compression:
        bag.set_compression(compression, CompressionFormat.ZSTD)
    with bag:
        write_wheel(bag, STORE.serialize_cdr, ticks)
        if service is not None:
            events = bag.add_connection(
                "/add/_service_event", "cart_msgs/srv/Add_Event", msgdef=service, rihs01="RIHS01_0"
            )
            bag.write(events, 10**18, b"\0\1\0\0")
    return path


def change(bag, statement):
    with closing(sqlite3.connect(next(bag.glob("*.db3")))) as database, database:
        database.execute(statement)


def angles(path, task=TASK):
    return read_logs(path, load_task(task).spec).states[:, 0].tolist()


@pytest.fixture
def humble(tmp_path):
    """A bag that holds no definitions."""
    bag = record(tmp_path / "bag", StoragePlugin.SQLITE3)
    change(bag, "DROP TABLE message_definitions")
    change(bag, "UPDATE schema SET schema_version = 3")
    return bag


def write_definitions(folder, files=FILES):
    folder.mkdir(parents=True)
    for stem, text in files.items():
        (folder / f"{stem}.msg").write_text(text)
    return sorted(folder.iterdir())


@pytest.mark.parametrize("plugin", StoragePlugin)
def test_a_topic_that_cannot_be_parsed_matters_only_if_it_is_mapped(tmp_path, plugin):
    bag = record(tmp_path / "bag", plugin, service=SERVICE)
    assert angles(bag) == [0, 1, 2, 3, 4]
    with pytest.raises(InputError, match="_service_event: nothing defines .*Add_Event"):
        angles(bag, {**TASK, "topics": {"/add/_service_event": {"a": "info.event_type"}}})


def test_a_type_that_the_recorder_left_undefined_does_not_refuse_the_bag(tmp_path):
    bag = record(tmp_path / "sqlite", StoragePlugin.SQLITE3, service="")
    change(bag, "UPDATE message_definitions SET encoding = 'unknown' WHERE id = 2")
    assert angles(bag) == [0, 1, 2, 3, 4]
    file = next(record(tmp_path / "mcap", service="").glob("*.mcap"))
    assert b"ros2msg\0\0\0\0" in file.read_bytes()
    file.write_bytes(file.read_bytes().replace(b"ros2msg\0\0\0\0", b"unknown\0\0\0\0"))
    assert angles(file) == [0, 1, 2, 3, 4]


def test_a_definition_in_idl(tmp_path):
    bag = record(tmp_path / "bag", StoragePlugin.SQLITE3)
    members = {
        "Wheel": "cart_msgs::msg::Pose pose; geometry_msgs::msg::Pose2D place;",
        "Pose": "double angle;",
    }
    text = "".join(
        f"{'=' * 80}\nIDL: cart_msgs/msg/{stem}\n"
        f"module cart_msgs {{ module msg {{ struct {stem} {{ {fields} }}; }}; }};\n"
        for stem, fields in members.items()
    )
    values = f"encoding = 'ros2idl', encoded_message_definition = '{text}'"
    change(bag, f"UPDATE message_definitions SET {values}")
    assert angles(bag) == [0, 1, 2, 3, 4]


def test_an_installed_type_is_found(humble, tmp_path, monkeypatch):
    with pytest.raises(InputError, match=r"/wheel: nothing defines .*messages: \[.*Wheel.msg"):
        angles(humble)
    write_definitions(tmp_path / "install/share/cart_msgs/msg")
    monkeypatch.setenv("AMENT_PREFIX_PATH", f"/absent:{tmp_path / 'install'}")
    assert angles(humble) == [0, 1, 2, 3, 4]


def test_the_task_names_definitions_relative_to_itself(humble, tmp_path):
    write_definitions(tmp_path / "robot/types")
    task = tmp_path / "robot/task.yaml"
    task.write_text(str({**TASK, "messages": ["types/Wheel.msg", "types/Pose.msg"]}))
    assert angles(humble, task) == [0, 1, 2, 3, 4]
    task.write_text(str({**TASK, "messages": ["Wheel.msg"]}))
    with pytest.raises(InputError, match="messages: .*robot/Wheel.msg is not a file"):
        load_task(task)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [("float64", "Pose.msg: is not a .msg definition"), ("float64[9] angle", "is not a cart_msgs")],
)
def test_a_wrong_definition_is_named(humble, tmp_path, text, complaint):
    files = write_definitions(tmp_path / "types", {**FILES, "Pose": text})
    with pytest.raises(InputError, match=complaint):
        angles(humble, {**TASK, "messages": files})


def test_a_ros_1_bag(tmp_path):
    with rosbag1.Writer(tmp_path / "old.bag") as bag:
        write_wheel(bag, STORE.serialize_ros1, range(5))
    assert angles(tmp_path / "old.bag") == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("plugin", StoragePlugin)
def test_a_packed_bag_as_its_folder_or_its_file(tmp_path, plugin):
    bag = record(tmp_path / "bag", plugin, compression=CompressionMode.FILE)
    assert angles(bag) == angles(next(bag.glob("*.zstd"))) == [0, 1, 2, 3, 4]
    (bag / "metadata.yaml").write_text("")
    assert angles(bag) == [0, 1, 2, 3, 4]


def test_a_split_bag_whose_metadata_was_lost(tmp_path):
    (bag := tmp_path / "bag").mkdir()
    with pytest.raises(InputError, match="bag: has no metadata.yaml, .mcap or .db3"):
        angles(bag)
    for number, ticks in ((10, range(3, 6)), (9, range(3))):
        part = record(tmp_path / f"part{number}", ticks=ticks)
        next(part.glob("*.mcap")).rename(bag / f"bag_{number}.mcap")
    assert angles(bag) == [0, 1, 2, 3, 4, 5]
    with open_bag(bag) as opened:
        assert (opened.counts, opened.types) == ({"/wheel": 6}, {"/wheel": WHEEL})
    (bag / "bag_9.mcap").rename(bag / "other.mcap")
    with pytest.raises(InputError, match=r"holds several bags \(bag_10.mcap, other.mcap\)"):
        angles(bag)


def test_a_bag_that_cannot_be_read_gets_the_cause(tmp_path):
    with pytest.raises(InputError, match="absent.mcap: no such file"):
        angles(tmp_path / "absent.mcap")
    file = next(record(tmp_path / "killed").glob("*.mcap"))
    file.write_bytes(file.read_bytes()[:-100])
    with pytest.raises(InputError, match="is not a whole recording.*mcap recover"):
        angles(file)
    bag = record(tmp_path / "packed", compression=CompressionMode.MESSAGE)
    with pytest.raises(InputError, match="compressed, give the folder with its metadata.yaml"):
        angles(next(bag.glob("*.mcap")))
