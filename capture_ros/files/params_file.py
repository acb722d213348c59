"""ROS 2 parameter files, which also declare each demo's nodes.

Launch files use this, so it needs nothing but PyYAML.
"""

import difflib
import logging
import re
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from capture_ros.errors import InputError
from capture_ros.files.yaml_file import read_yaml

CONFIG = Path(__file__).parent.parent / "config"
_logger = logging.getLogger(__name__)


def flatten(values: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested `values` under ROS 2's dotted names, each of which begins with `prefix`."""
    flat: dict[str, Any] = {}
    for key, value in values.items():
        name = f"{prefix}{key}"
        flat |= flatten(value, f"{name}.") if isinstance(value, Mapping) else {name: value}
    return flat


def nest(values: Mapping[str, Any]) -> dict[str, Any]:
    """`values` with dotted names, as settings with one level of groups."""
    nested: dict[str, Any] = {}
    for name, value in values.items():
        group, dot, key = name.partition(".")
        if dot and isinstance(nested.setdefault(group, {}), dict):
            nested[group][key] = value
        else:
            nested[name] = value
    return nested


class _Entry(NamedTuple):
    """One parameter of a file, under a `section` such as /**/planner."""

    path: Path
    section: str
    key: str
    value: Any

    @property
    def node(self) -> str:
        return self.section.rpartition("/")[2]


def _entries(path: Path) -> list[_Entry]:
    entries = []
    for name, value in flatten(read_yaml(path)).items():
        section, separator, key = name.partition(".ros__parameters.")
        if not separator:
            raise InputError(f"{path}: {name}: put it under a node's 'ros__parameters:'")
        entries.append(_Entry(path, section.replace(".", "/"), key, value))
    return entries


def _applies(pattern: str, name: str) -> bool:
    """Whether a section is for this node. One without a leading slash is for any namespace."""
    pattern = pattern if pattern.startswith("/") else f"/**/{pattern}"
    wildcards = {"**": r"(/\w+)*", "*": r"/\w+"}
    parts = (wildcards.get(part, re.escape(f"/{part}")) for part in pattern.split("/") if part)
    return bool(re.fullmatch("".join(parts), name))


def full_name(namespace: str, node: str) -> str:
    """The name of `node` in `namespace`, as in /robot/planner."""
    return str(PurePosixPath("/", namespace, node))


def read_params(
    paths: Sequence[Path], namespace: str = "", nodes: Sequence[str] = ()
) -> dict[str, dict[str, Any]]:
    """Each node's parameters, by their dotted names.

    A section that reaches no node is only logged, as one file may serve several launches.

    Args:
        paths: Parameter files. Later entries win.
        namespace: The nodes' namespace.
        nodes: The nodes' names; by default, all that the files name.

    Raises:
        InputError: A file is malformed, or has a section for a misspelling of one of `nodes`.
    """
    entries = [entry for path in paths for entry in _entries(path)]
    named = [entry.node for entry in entries if "*" not in entry.node]
    parameters: dict[str, dict[str, Any]] = {node: {} for node in nodes or named}
    unused: list[tuple[Path, str]] = []
    for entry in entries:
        _refuse_misspelling(entry, nodes)
        reached = [
            node for node in parameters if _applies(entry.section, full_name(namespace, node))
        ]
        if not reached:
            unused.append((entry.path, entry.section))
        if entry.value is not None:
            for node in reached:
                parameters[node][entry.key] = entry.value
    running = ", ".join(full_name(namespace, node) for node in parameters)
    for path, section in dict.fromkeys(unused):
        _logger.warning("%s: ignored '%s', which is for none of %s", path, section, running)
    return parameters


def refuse_misspelt_node(path: Path, node: str) -> None:
    """Raise InputError if the file at `path` misspells `node`, which ROS 2 would pass over."""
    try:
        entries = _entries(path)
    except InputError:  # ROS 2 is the judge of the file's form
        return
    for entry in entries:
        _refuse_misspelling(entry, [node])


def _refuse_misspelling(entry: _Entry, nodes: Sequence[str]) -> None:
    """`planer` is a misspelling. `planner_2` and `bt_navigator` are other nodes."""
    if entry.node.rstrip("_0123456789") in nodes:
        return
    for node in difflib.get_close_matches(entry.node.lower(), nodes, n=1, cutoff=0.8):
        if abs(len(node) - len(entry.node)) <= 2:
            raise InputError(f"{entry.path}: there is no node '{entry.node}'; did you mean {node}?")
