"""What every node shares: checked parameters, headers, diagnostics and guarded callbacks."""

import gc
import inspect
import time
from collections.abc import Callable
from typing import Any, Generic, TypeVar

from rcl_interfaces.msg import ParameterDescriptor
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from std_msgs.msg import Header

from capture_ros.errors import InputError
from capture_ros.files.params_file import flatten, nest
from capture_ros.files.samples import nanoseconds
from capture_ros.files.schema import unknown_key, validate
from capture_ros.nodes.certification import Certification
from capture_ros.nodes.claims import Claims
from capture_ros.nodes.health import ERROR, OK, Health, Status
from capture_ros.nodes.listening import LONGEST_REASON, listen
from capture_ros.nodes.spinning import report_fault
from capture_ros.runtime.settings import NODE_SETTINGS, NodeSettings

LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
_DEFAULT_FRAME = "map"
_REQUESTS = QoSProfile(depth=1000)  # rclpy's own 10 would drop most of a burst
_Settings = TypeVar("_Settings", bound=NodeSettings)


class StackNode(Node, Generic[_Settings]):
    """A node whose pydantic settings name, check and describe its parameters.

    Args:
        name: The node's name, which also chooses its settings, unless the class has a `schema`.
        **options: Further options for rclpy's `Node`.

    Attributes:
        task: The task that its settings name.
        certification: Says whether it runs what its certificate tested.
        calibration: The name of the calibration in force; empty if it has none.
        frame: The frame of its messages: the parameter, or else that of its input.
        knows_frame: Whether that is settled, and does not await the robot's own topics.
        exclusive_topics: Those that no other node may publish.

    Raises:
        InputError: A parameter or the task is invalid, or another node has its name or publishes
            one of its `exclusive_topics`.
    """

    settings: _Settings
    schema: type[_Settings] | None = None
    exclusive_topics: tuple[str, ...] = ()
    listen = listen

    def __init__(self, name: str, **options: Any) -> None:
        super().__init__(name, automatically_declare_parameters_from_overrides=True, **options)
        self._claim_names()
        self.settings = self._read_parameters(self.schema or NODE_SETTINGS[name])
        self.task = self.settings.load_task()
        self.health = Health(self, self.task.spec.period)
        self.certification = Certification(self, name)
        self.calibration = ""
        self.frame = self.settings.frame or _DEFAULT_FRAME
        self.knows_frame = bool(self.settings.frame) or not self.task.spec.topics

    def _read_parameters(self, schema: Any) -> Any:
        """Check the given parameters, and declare every one. Only `alpha` may change later."""
        given = {
            key: parameter.value
            for key, parameter in self.get_parameters_by_prefix("").items()
            if key not in ("use_sim_time", "start_type_description_service")
        }
        for key in given:
            self.undeclare_parameter(key)
        values = nest(given)
        for key in values.keys() - schema.model_fields.keys():
            self.get_logger().warning(f"Ignored: {unknown_key(schema, key)}")
            del values[key]
        settings = validate(schema, values, "parameter")
        for key, value in flatten(settings.model_dump()).items():
            description = schema.model_fields[key.partition(".")[0]].description
            descriptor = ParameterDescriptor(
                description=description, read_only=key != "alpha", dynamic_typing=key == "alpha"
            )
            self.declare_parameter(key, value, descriptor, ignore_override=True)
        return settings

    def _claim_names(self) -> None:
        self._claims = Claims(self.context.get_domain_id())
        try:
            self._claims.take("node", self.get_fully_qualified_name())
            for topic in self.exclusive_topics:
                self._claims.take("source of", self.resolve_topic_name(topic))
        except InputError:
            self.destroy_node()
            raise

    def destroy_node(self) -> Any:
        """Destroy the node, and free the names that it claimed."""
        self._claims.release()
        return super().destroy_node()

    def create_publisher(self, *arguments: Any, **options: Any) -> Any:
        """As rclpy's, but with no event handler for subscribers whose QoS does not match.

        The executor would poll each handler in Python, before every callback. Such a subscriber
        is warned at its own end.
        """
        publisher = super().create_publisher(*arguments, **options)
        while publisher.event_handlers:
            handler = publisher.event_handlers.pop()
            self.remove_waitable(handler)
            handler.destroy()
        return publisher

    def needs_calibration(self) -> None:
        """Report the calibration's name on /diagnostics, or an error while there is none."""
        self.health.statuses["calibration"] = lambda: Status(
            OK if self.calibration else ERROR, self.calibration or "none"
        )

    def ready(self, detail: str = "") -> None:
        """Log that the node is ready, followed by any `detail`, and whether it is certified."""
        gc.freeze()  # starting up left many objects, and scanning them would stall a step
        self.get_logger().info(f"Ready{detail}")
        self.certification.announce()

    def header(self, stamp: int | None = None) -> Header:
        """A header in the node's frame, for the time `stamp` in nanoseconds, or else for now."""
        header = Header(frame_id=self.frame)
        if stamp is None:
            stamp = self.get_clock().now().nanoseconds
        header.stamp.sec, header.stamp.nanosec = divmod(stamp, 10**9)
        return header

    def adopt_frame(self, frame: str) -> None:
        """Publish in the input's `frame` from now on, unless the parameter names one."""
        self.frame = self.settings.frame or frame or _DEFAULT_FRAME
        self.knows_frame = True

    def heard_plant(self, header: Header) -> None:
        """Record that a plant's state came just now, and follow its `header`'s clock and frame."""
        self.health.heard()
        self.health.pace.note(nanoseconds(header.stamp))
        self.adopt_frame(header.frame_id)

    def serve(self, form: type, name: str, callback: Callable[[Any, Any], Any]) -> None:
        """Offer a service. A request that fails gets `ok: false` and the reason.

        Args:
            form: The service's class.
            name: Its name.
            callback: Takes the request, and fills in the reply. While a coroutine waits, other
                requests are answered.
        """

        async def guarded(request: Any, reply: Any) -> Any:
            try:
                if inspect.isawaitable(rest := callback(request, reply)):
                    await rest
                reply.ok = True
            except InputError as error:
                reply.message = str(error)[:LONGEST_REASON]
            except Exception as error:
                report_fault()
                reply.message = f"the server failed: {error!r}"[:LONGEST_REASON]
            if hasattr(reply, "calibration") and not reply.calibration:
                reply.calibration = self.calibration
            return reply

        group = ReentrantCallbackGroup()
        self.create_service(form, name, guarded, qos_profile=_REQUESTS, callback_group=group)

    def finish_step(self, began: float) -> float:
        """Milliseconds since `began` on `time.perf_counter`, which count against the period."""
        seconds = time.perf_counter() - began
        self.health.deadline(seconds <= self.health.real_period)
        return 1e3 * seconds
