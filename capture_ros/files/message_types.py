"""Finding the definition of a message type: in its bag, in .msg files, or among the usual ones."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from rosbags.interfaces import MessageDefinition, MessageDefinitionFormat, Nodetype
from rosbags.typesys import (
    Stores,
    TypesysError,
    get_types_from_idl,
    get_types_from_msg,
    get_typestore,
)
from rosbags.typesys.store import Typestore

from capture_ros.errors import InputError
from capture_ros.files.disk import read_text

_MAX_MB = 1
_ACKERMANN = {
    "ackermann_msgs/msg/AckermannDrive": (
        "float32 steering_angle\n"
        "float32 steering_angle_velocity\n"
        "float32 speed\n"
        "float32 acceleration\n"
        "float32 jerk\n"
    ),
    "ackermann_msgs/msg/AckermannDriveStamped": "std_msgs/Header header\nAckermannDrive drive\n",
}
_Definitions = dict[str, Any]  # for each type, its constants and its fields, as rosbags has them


def typestore_for(name: str, recorded: MessageDefinition, files: Sequence[Path]) -> Typestore:
    """What decodes the type `name`, such as `nav_msgs/msg/Odometry`.

    It and each type within it are taken from the first of these that defines it: what the bag
    `recorded`, the .msg `files`, the packages on AMENT_PREFIX_PATH, and the standard types.

    Raises InputError if none does, or for a .msg file that cannot be read.
    """
    in_bag = _recorded(name, recorded)
    needed: _Definitions = {}
    waiting = [name]
    while waiting:
        part = waiting.pop()
        if part not in needed:
            needed[part] = in_bag.get(part) or _look_up(part, files)
            waiting.extend(_types_within(needed[part]))
    store = get_typestore(Stores.EMPTY)
    store.register(needed)
    return store


def _recorded(name: str, definition: MessageDefinition) -> _Definitions:
    """The types that a bag defines for one topic. There are none if its text does not parse."""
    with suppress(TypesysError):
        if definition.format == MessageDefinitionFormat.IDL:
            files = filter(str.strip, re.split(r"={80}\nIDL: .*\n", definition.data))
            return {part: one for text in files for part, one in get_types_from_idl(text).items()}
        if definition.data:
            return get_types_from_msg(definition.data, name)
    return {}


def _look_up(name: str, files: Sequence[Path]) -> Any:
    package = name.partition("/")[0]
    stem = name.rpartition("/")[2]
    named = [file for file in files if file.stem == stem]
    in_package = [file for file in named if file.parent.parent.name == package]
    # A user's own Pose.msg is not the Pose of geometry_msgs.
    loose = [] if name in _standard() else named
    for file in (*in_package, *loose, *_installed(name)):
        try:
            return get_types_from_msg(read_text(file, _MAX_MB), name)[name]
        except TypesysError as error:
            raise InputError(f"{file}: is not a .msg definition ({error})") from error
    if name not in _standard():
        raise InputError(
            f"nothing defines the type {name}; source the workspace that has {package}, "
            f"or add 'messages: [path/to/{stem}.msg]' to the task file"
        )
    return _standard()[name]


def _installed(name: str) -> list[Path]:
    """The .msg files of this type in the sourced workspaces, from the topmost down."""
    prefixes = filter(None, os.environ.get("AMENT_PREFIX_PATH", "").split(os.pathsep))
    files = [Path(prefix, "share", f"{name}.msg") for prefix in prefixes]
    return [file for file in files if file.is_file()]


@cache
def _standard() -> _Definitions:
    ackermann = {name: get_types_from_msg(text, name)[name] for name, text in _ACKERMANN.items()}
    return {**get_typestore(Stores.ROS2_JAZZY).fielddefs, **ackermann}


def _types_within(definition: Any) -> Iterator[str]:
    _, fields = definition
    for _, (kind, detail) in fields:
        if kind in (Nodetype.ARRAY, Nodetype.SEQUENCE):
            kind, detail = detail[0]
        if kind == Nodetype.NAME:
            yield detail
