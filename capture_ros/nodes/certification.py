"""Telling whether a node runs what a mission's certificate tested."""

from collections.abc import Callable
from typing import Any

from capture_ros.nodes.health import OK, WARN, Status
from capture_ros.regions import RegionPredictor
from capture_ros.runtime.certificate import fitted_digest, parse_certificate

ALARMED = "an alarm has shown that the robot is not as it was calibrated"


class Certification:
    """Reports on /diagnostics, and logs each change, for the `node` that is a stack's `role`.

    Attributes:
        caveats: Functions that each give a further reason why it is not certified now, or "".

    Raises:
        InputError: Its parameter `certificate` is damaged.
    """

    def __init__(self, node: Any, role: str) -> None:
        self._node = node
        self._role = role
        self._calibrations: dict[str, str] = {}
        self._compared = None
        self._told: str | None = None  # nothing is logged while the node starts
        self._certificate = None
        self.caveats: list[Callable[[], str]] = []
        if text := node.settings.certificate:
            self._certificate = parse_certificate(text, "parameter: certificate")
            # Now, as a file that is edited later is not what runs.
            self._at_start = self._certificate.tested.differences(node.task)
        node.health.statuses["certificate"] = self.status

    def uses(self, kind: str, fitted: bytes | RegionPredictor) -> None:
        """Note that the calibration of this `kind` is now the one in `fitted`."""
        if self._certificate:
            self._calibrations[kind] = fitted_digest(fitted)

    def lacks(self, other: str) -> str:
        """A caveat if the node `other` was in the test, and is not running beside this one."""
        node = self._node
        if not (self._certificate and other in self._certificate.tested.settings):
            return ""
        is_running = (other, node.get_namespace()) in node.get_node_names_and_namespaces()
        return "" if is_running else f"it was tested with the {other}, which is not running"

    def announce(self) -> None:
        """Log the status now, and whenever it has changed from then on."""
        self._told = ""
        self.status()

    def status(self) -> Status:
        """The claim, if all that the node runs was tested; or else each difference."""
        certificate = self._certificate
        if not certificate:
            return Status(OK, "Not certified: it was given no certificate")
        tested = certificate.tested
        if self._node.settings is not self._compared:  # reading a map takes too long to repeat
            self._compared = settings = self._node.settings
            self._other_settings = tested.other_settings(self._role, settings.decisive())
        differences = [
            *self._at_start,
            *self._other_settings,
            *tested.other_calibrations(self._calibrations),
            *filter(None, (caveat() for caveat in self.caveats)),
        ]
        is_certified = certificate.certified and not differences
        text = certificate.standing(differences)
        if self._told not in (None, text):
            self._told = text
            if is_certified:
                self._node.get_logger().info(text)
            else:
                self._node.get_logger().warning(text)
        return Status(OK if is_certified else WARN, text)
