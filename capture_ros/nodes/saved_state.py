"""What a server must still know after a restart: its alarm, its adaptation and its calibration."""

import re
from collections.abc import Callable, Iterator
from concurrent import futures
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from capture_ros.conformal import Monitor
from capture_ros.errors import InputError
from capture_ros.files.archive import digest, interpreting, pack, unpack
from capture_ros.files.state_folder import StateFolder
from capture_ros.nodes.base import StackNode
from capture_ros.nodes.health import ERROR, OK, WARN, Status
from capture_ros.nodes.simulated import is_new_run, plants
from capture_ros.nodes.spinning import STEADY
from capture_ros.nodes.waiting import Waiter

_FORMAT = "capture_ros/monitor", 1
_INTERVAL = 0.2  # seconds from one save of the adaptation to the next
_LONGEST_WAIT = 0.25  # of a period: for a new alarm to be saved before it is published
_PLANTS = "plants"


class SavedState:
    """The saved state of one server, in its namespace and domain. A thread writes it.

    With FIT for a fitted file's digest, FIT.monitor holds the monitor after an alarm on that fit,
    and FIT.npz the fitted file that took its place.

    Args:
        node: The server.
        fitted: The contents of the fitted file that it was started with.
        monitor: Gives its current monitor.
    """

    def __init__(self, node: StackNode[Any], fitted: bytes, monitor: Callable[[], Monitor]) -> None:
        self._node = node
        self._monitor = monitor
        self._first = self._in_force = digest(fitted)
        self._damaged = False
        owner = f"{node.context.get_domain_id()}{node.get_fully_qualified_name()}"
        self._folder = StateFolder(owner)
        self._thread = futures.ThreadPoolExecutor(1)
        self._files = self._folder.read()
        self._waiter = Waiter(node)
        earlier = {*re.findall("[0-9a-f]{32,}", self._files.get(_PLANTS, b"").decode("latin-1"))}
        if earlier and is_new_run(node, earlier):  # another robot, whose seed must repeat
            self._files = {}
        self._place: Path | None = self._folder.home
        self._job = self._thread.submit(self._write, dict(self._files))
        node.health.statuses["saved state"] = self._status
        node.create_timer(_INTERVAL, self._on_timer, clock=STEADY)

    def restore(self, use: Callable[[bytes], None]) -> None:
        """Hand `use` any fitted file that replaced the first, and put the monitor as it was.

        Only an alarm or a replacement is ever saved, so a damaged file is an alarm.
        """
        if (replacement := self._files.get(f"{self._first}.npz")) is not None:
            with self._noting_damage():
                use(replacement)
                self._in_force = digest(replacement)
                self._node.get_logger().warning("Restored what had replaced the fitted file")
        monitor = self._monitor()
        name = f"{self._in_force}.monitor"
        if name in self._files:
            with self._noting_damage(), interpreting(name):
                monitor.restore(*unpack(self._files[name], *_FORMAT, name))
        if self._damaged:
            monitor.declare_alarm()
        self._saved_count = monitor.count
        self._saved_status = monitor.alarms, monitor.status

    def note_outcome(self) -> None:
        """Save a change of status at once. The adaptation can wait for the timer."""
        monitor = self._monitor()
        if self._saved_status != (monitor.alarms, monitor.status):
            self._save()
            futures.wait([self._job], _LONGEST_WAIT * self._node.health.period)

    async def replace(self, fitted: bytes) -> None:
        """Start afresh with the monitor of another `fitted` file, and return once it is saved."""
        self.note_replacement(fitted)
        await self._waiter.in_thread(futures.wait, [self._job])

    def note_replacement(self, fitted: bytes) -> None:
        """Begin to save another `fitted` file, with the monitor as it now stands."""
        before = self._in_force
        self._in_force = digest(fitted)
        self._damaged = False
        self._files.pop(f"{self._first}.npz", None)
        if self._in_force != self._first:
            self._files[f"{self._first}.npz"] = fitted
        self._files.pop(f"{self._in_force}.monitor", None)
        if before != self._first:  # the first fit's alarm stands, should its replacement be lost
            self._files.pop(f"{before}.monitor", None)
        self._save()

    def close(self) -> None:
        """Save the last of the adaptation, and wait for the thread."""
        if self._monitor().count != self._saved_count:
            self._save()
        self._thread.shutdown()

    def _on_timer(self) -> None:
        if not self._job.done():
            return
        monitor = self._monitor()
        adapted = monitor.adapting and monitor.count != self._saved_count
        if adapted or self._note_plants() or self._place is None:
            self._save()

    def _note_plants(self) -> bool:
        """Note which simulated robot the files are about, and return whether that has changed."""
        before = self._files.get(_PLANTS)
        if self._files.keys() <= {_PLANTS}:
            self._files.clear()
        elif present := plants(self._node):
            self._files[_PLANTS] = " ".join(sorted(present)).encode()
        return self._files.get(_PLANTS) != before

    def _save(self) -> None:
        monitor = self._monitor()
        self._saved_count = monitor.count
        self._saved_status = monitor.alarms, monitor.status
        if monitor.alarms:
            self._files[f"{self._in_force}.monitor"] = pack(*_FORMAT, *monitor.state())
        self._note_plants()
        self._job = self._thread.submit(self._write, dict(self._files))
        self._thread.submit(self._folder.sync)

    def _write(self, files: dict[str, bytes]) -> None:
        before = self._place
        self._place = self._folder.write(files)
        if self._place not in (before, self._folder.home):
            self._node.get_logger().warning(f"Saved state: {self._status().message}")

    @contextmanager
    def _noting_damage(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self._damaged = True
            problem = str(error).partition(";")[0]
            self._node.get_logger().error(f"Lost the saved state, so this is an alarm: {problem}")

    def _status(self) -> Status:
        home = self._folder.home
        if self._place is None:
            return Status(ERROR, f"{home} cannot be written, so no alarm survives a restart")
        if self._place != home:
            return Status(WARN, f"{home} cannot be written, so no alarm survives a reboot")
        if self._damaged:
            return Status(WARN, "was damaged; load the fitted file again, or recalibrate")
        return Status(OK, f"in {home}")
