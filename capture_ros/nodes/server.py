"""What the three servers share: a fitted file and its name, alpha, and the coverage monitor."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeVar

from rcl_interfaces.msg import SetParametersResult
from rclpy.parameter import Parameter

from capture_ros import srv
from capture_ros.arrays import Array
from capture_ros.bands import BandMonitor
from capture_ros.errors import InputError
from capture_ros.files.archive import digest, read_fitted
from capture_ros.files.schema import validate
from capture_ros.nodes import convert
from capture_ros.nodes.base import StackNode
from capture_ros.nodes.certification import ALARMED
from capture_ros.nodes.coverage import CoverageTopic
from capture_ros.nodes.inputs import follow_plant, follow_topics
from capture_ros.nodes.saved_state import SavedState
from capture_ros.regions import RegionMonitor
from capture_ros.runtime import Observation
from capture_ros.runtime.settings import MonitorSettings, NodeSettings

_Settings = TypeVar("_Settings", bound=NodeSettings)
_MonitorSettings = TypeVar("_MonitorSettings", bound=MonitorSettings)


class Server(StackNode[_Settings], ABC):
    """A node that answers from a fitted file, which its service `~/load` replaces.

    Attributes:
        kind: That of its fitted file: regions, roa or bands.
    """

    kind: str

    @abstractmethod
    def decode(self, fitted: bytes, source: object) -> None:
        """Answer from the contents of a `fitted` file. Raises InputError, which blames `source`."""

    def use(self, fitted: bytes, source: object) -> None:
        """`decode` the `fitted` file from `source`, and name the calibration after it."""
        self.decode(fitted, source)
        self.calibration = self.file_digest = digest(fitted)
        self.certification.uses(self.kind, fitted)

    def offer_load(self) -> None:
        """Offer `~/load`, and report the calibration's name on /diagnostics."""
        self.needs_calibration()
        self.serve(srv.Load, "~/load", self._on_load)

    async def _on_load(self, request: Any, reply: Any) -> None:
        await self.replace(read_fitted(Path(request.path)), request.path)

    async def replace(self, fitted: bytes, source: object) -> None:
        """`use` another `fitted` file, from `source`, while running."""
        self.use(fitted, source)


class MonitoredServer(Server[_MonitorSettings]):
    """A server that scores each of the robot's steps, and whose `alpha` may change while it runs.

    Attributes:
        tracker: Scores the steps, and widens after an alarm. `decode` sets it.
        base_name: The calibration's name, before any widening.
    """

    tracker: RegionMonitor | BandMonitor
    _saved: SavedState | None = None

    def start(self, fitted: bytes, source: object, kinds: Sequence[str], restarts: bool) -> None:
        """Load, restore what an earlier run saved, and begin to follow the robot.

        Args:
            fitted: The contents of the fitted file.
            source: Where they are from, for messages.
            kinds: The kinds of stratum whose coverage is published.
            restarts: Whether to save the state for a restart. A demo's own server saves none.
        """
        self.use(fitted, source)
        self._coverage = CoverageTopic(self, lambda: self.tracker.monitor, kinds)
        if restarts:
            self._saved = SavedState(self, fitted, lambda: self.tracker.monitor)
            self._saved.restore(lambda data: self.use(data, "the saved calibration"))
        self._apply_alpha()
        self.certification.caveats.append(lambda: ALARMED if self.tracker.monitor.alarms else "")
        self.offer_load()
        follow_plant(self, self.on_step)
        follow_topics(self, self.on_observation, self.on_step)
        self.add_on_set_parameters_callback(self._on_parameters)
        self.ready(f", at alpha = {self.tracker.monitor.alpha:g}")

    def use(self, fitted: bytes, source: object) -> None:
        """As for any server, with `fitted` from `source`; and note the fit's own alpha."""
        super().use(fitted, source)
        self.fitted_alpha = self.tracker.monitor.alpha

    async def replace(self, fitted: bytes, source: object) -> None:
        """Start afresh with the `fitted` file from `source`, and return once that is saved."""
        self.use(fitted, source)
        self._apply_alpha()
        if self._saved:
            await self._saved.replace(fitted)

    @abstractmethod
    def on_observation(self, now: Observation) -> None:
        """Publish the prediction from `now`, a row of the robot's own topics.

        `on_step` has just been given the same row. `now.applied` is the command that is in force
        from `now.stamp` on.
        """

    def on_step(self, action: Array, state: Array, follows: bool) -> None:
        """Score the `state` (d,) after `action` (m,); or begin a run, unless it `follows`."""
        monitor = self.tracker.monitor
        count = monitor.count
        self.score(action, state, follows)
        if monitor.count > count:
            if self._saved:
                self._saved.note_outcome()
            if monitor.adapting:
                self.announce_widening()
            self._coverage.publish()

    def score(self, action: Array, state: Array, follows: bool) -> None:
        """Hand the tracker a step, with the `action`, `state` and `follows` of `on_step`."""
        self.tracker.observe(action, state, follows)

    def adopt(self, fitted: bytes) -> None:
        """Announce and save the `fitted` file that the tracker has made, and now goes on with."""
        self.file_digest = digest(fitted)
        self.base_name = self.announce_calibration()
        self.announce_widening()
        if self._saved:
            self._saved.note_replacement(fitted)

    def announce_calibration(self) -> str:
        """Tell other nodes of a new file or alpha, if any need it, and return the pair's name."""
        return digest(f"{self.file_digest} {self.tracker.monitor.alpha}".encode())

    def announce_widening(self) -> None:
        """Name the calibration as it is now widened."""
        self.calibration = convert.revised(self.base_name, self.revision)

    @property
    def revision(self) -> int:
        """0 until an alarm, and then a number that rises with each widening."""
        monitor = self.tracker.monitor
        return monitor.count if monitor.adapting else 0

    def destroy_node(self) -> Any:
        """Finish writing the saved state first."""
        if self._saved:
            self._saved.close()
            self._saved = None
        return super().destroy_node()

    def _apply_alpha(self) -> None:
        self.tracker.set_alpha(self.settings.alpha or self.fitted_alpha)
        self.base_name = self.announce_calibration()
        self.announce_widening()
        self._coverage.publish_change()

    def _on_parameters(self, parameters: list[Parameter]) -> SetParametersResult:
        try:
            for parameter in parameters:
                if parameter.name == "alpha":
                    values = {**self.settings.model_dump(), "alpha": str(parameter.value)}
                    self.settings = validate(type(self.settings), values, "parameter")
                    self._apply_alpha()
        except InputError as error:
            return SetParametersResult(successful=False, reason=str(error))
        return SetParametersResult(successful=True)
