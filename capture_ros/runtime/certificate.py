"""A mission's certificate: its evidence, what that was gathered on, and the file that holds it."""

import hashlib
import math
import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import yaml
from pydantic import Field

from capture_ros.errors import InputError
from capture_ros.files.disk import atomic_write
from capture_ros.files.kinds import CERTIFIED_HEADING
from capture_ros.files.params_file import read_params
from capture_ros.files.schema import Positive, Schema, validate
from capture_ros.files.yaml_file import parse_yaml
from capture_ros.regions import RegionPredictor
from capture_ros.regions.storage import encode_regions
from capture_ros.runtime.evidence import Evidence
from capture_ros.tasks import Task
from capture_ros.tasks.identity import release, task_digest

VERSION = 1
_FOR_EVERY_NODE = ("task", "maze")
Value = bool | int | float | str


def fitted_digest(fitted: bytes | RegionPredictor) -> str:
    """The SHA-256 of a `fitted` file's contents, or of the file that would hold these regions."""
    data = fitted if isinstance(fitted, bytes) else encode_regions(fitted)
    return hashlib.sha256(data).hexdigest()


class Tested(Schema):
    """What the missions were run with.

    Attributes:
        task: Its `task_digest`.
        release: Of this package.
        calibrations: The `fitted_digest` of each of regions, roa and bands that was used.
        settings: For each node, the parameters that bear on what the robot does.
    """

    task: str
    release: str
    calibrations: dict[str, str]
    settings: dict[str, dict[str, Value]]

    def differences(self, task: Task) -> list[str]:
        """In words, whether a `task`, or the release that is running, is not the one tested."""
        found = []
        if task_digest(task) != self.task:
            found.append("the task, its maze or its code is not the one tested")
        if release() != self.release:
            found.append(f"capture_ros is {release()}, and {self.release} was tested")
        return found

    def other_settings(self, node: str, values: Mapping[str, Value]) -> list[str]:
        """In words, each of a `node`'s `decisive` parameters whose `values` were not tested."""
        if node not in self.settings:
            return [f"no {node} was tested"]
        tested = self.settings[node]
        return [
            f"{key} is {values.get(key, 'unset')!r}, and {tested.get(key, 'unset')!r} was tested"
            for key in sorted({*values, *tested})
            if values.get(key) != tested.get(key)
        ]

    def other_calibrations(self, digests: Mapping[str, str]) -> list[str]:
        """In words, each kind of calibration whose `fitted_digest` in `digests` is untested."""
        others = [kind for kind, digest in digests.items() if digest != self.calibrations.get(kind)]
        return [f"the calibration of {kind} is not the one tested" for kind in others]


class MissionCertificate(Evidence):
    """How often a mission fails, with the `Evidence`. It certifies nothing unless `certified`.

    Attributes:
        source: Where the missions were run.
        mission: Which they were, in words.
        knob: The parameter that the trials' values are of; empty if there is none.
        time_limit: Seconds after which a simulated mission failed, if its plant had not ended it.
        table: The SHA-256 of the file of outcomes from hardware.
        tested: What the `best` trial was run with.
        parameters: For each node, all that start it as it was in that trial.
    """

    version: int = VERSION
    source: Literal["simulation", "hardware"]
    mission: str
    knob: str = ""
    time_limit: Positive | None = None
    table: str | None = None
    tested: Tested
    parameters: dict[str, dict[str, Any]] = Field(default_factory=dict, exclude=True)

    def claim(self) -> str:
        """What is certified, or else the best bound, in one sentence."""
        where = "in simulation" if self.source == "simulation" else "on hardware"
        setting = f", with {self.knob} = {self.best.value:g}" if self.knob else ""
        counts = f"{self.best.failures:,} of {self.best.episodes:,} failed"
        confidence = f"with {100 * self.confidence:g}% confidence ({counts})"
        asked = f"{100 * self.failure:g}%"
        if self.certified:
            return (
                f"Certified {where}: {self.mission}{setting}, fails in at most {asked} of "
                f"missions, {confidence}"
            )
        return (
            f"Not certified {where} at {asked}: the best bound for {self.mission}{setting}, is "
            f"{math.ceil(1000 * self.bound) / 10:g}% of missions, {confidence}"
        )

    def standing(self, differences: Sequence[str]) -> str:
        """The `claim`, unless there are `differences` between what runs and what was tested."""
        return f"Not certified: {'; '.join(differences)}" if differences else self.claim()


def parse_certificate(text: str, source: object) -> MissionCertificate:
    """The certificate in the `text` of a parameter. Raises InputError, which blames `source`."""
    fields = parse_yaml(text, source)
    version = fields.get("version")
    if isinstance(version, int) and version > VERSION:
        raise InputError(
            f"{source}: has format version {version}, and this release reads up to {VERSION}; "
            "upgrade capture_ros"
        )
    return validate(MissionCertificate, fields, source)


def load_certificate(path: str | Path) -> MissionCertificate:
    """Read the certificate in the parameter file at `path`. Raises InputError if it has none."""
    nodes = read_params([Path(path)])
    texts = {str(own.pop("certificate")) for own in nodes.values() if "certificate" in own}
    if len(texts) != 1:
        raise InputError(f"{path}: holds no certificate, or several; `capture certify` writes one")
    certificate = parse_certificate(texts.pop(), f"{path}: certificate")
    return certificate.model_copy(update={"parameters": nodes})


def save_certificate(path: str | Path, certificate: MissionCertificate) -> None:
    """Write a ROS 2 parameter file at `path`, with the tested settings and their `certificate`.

    Raises:
        InputError: It certifies nothing, or the file cannot be written or is of another kind.
    """
    if not certificate.certified:
        raise InputError(f"{path}: is not written, as nothing was certified")
    nodes = certificate.parameters
    shared = {key: own[key] for own in nodes.values() for key in _FOR_EVERY_NODE if key in own}
    sections = {
        f"/**/{node}": {"ros__parameters": {key: own[key] for key in own if key not in shared}}
        for node, own in nodes.items()
        if own.keys() - shared.keys()
    }
    shared["certificate"] = _as_yaml(certificate.model_dump(mode="json", exclude_none=True))
    sections["/**"] = {"ros__parameters": shared}
    lines = [
        f"{CERTIFIED_HEADING} A node that runs anything else says that it is not certified.",
        *(f"# {line}" for line in textwrap.wrap(f"{certificate.claim()}.", 98)),
        _as_yaml(sections),
    ]
    with atomic_write(Path(path)) as file:
        file.write("\n".join(lines).encode())


class _Dumper(yaml.SafeDumper):
    """Writes text of several lines as a block, which a person can read."""

    def represent_scalar(self, tag: str, value: Any, style: str | None = None) -> Any:
        return super().represent_scalar(tag, value, "|" if "\n" in value else style)


def _as_yaml(values: Mapping[str, Any]) -> str:
    return yaml.dump(values, Dumper=_Dumper, sort_keys=False, width=math.inf)
