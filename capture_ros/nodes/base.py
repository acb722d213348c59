"""What every node shares: checked parameters, headers, diagnostics and guarded callbacks."""

import gc
import inspect
import time
from collections.abc import Callable
from typing import Any, Generic, TypeVar

from rcl_interfaces.msg import ParameterDescriptor, SetParametersResult
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.node import Node
from rclpy.parameter import Parameter
from rclpy.qos import DurabilityPolicy, QoSProfile
from std_msgs.msg import Header

from capture_ros.demo.settings import NODE_SETTINGS, NodeSettings
from capture_ros.errors import InputError
from capture_ros.files.params_file import flatten, nest
from capture_ros.files.schema import unknown_key, validate
from capture_ros.nodes.claims import Claims
from capture_ros.nodes.health import ERROR, OK, Health, Status
from capture_ros.nodes.spinning import report_fault

LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
QUEUE = 20
_REQUESTS = QoSProfile(depth=1000)  # rclpy's own 10 would drop most of a burst
_LONGEST_REASON = 1000  # characters; a reason may quote the request
_Settings = TypeVar("_Settings", bound=NodeSettings)


class StackNode(Node, Generic[_Settings]):
    """A node whose pydantic settings name, check and describe its parameters.

    Only `alpha` may change while it runs. `calibration` names the one in force. It refuses to
    start where another node has its name, or publishes one of its `exclusive_topics`.
    """

    settings: _Settings
    exclusive_topics: tuple[str, ...] = ()

    def __init__(self, name: str, **options: Any) -> None:
        super().__init__(name, automatically_declare_parameters_from_overrides=True, **options)
        self._claim_names()
        schema: Any = NODE_SETTINGS[name]
        given = {key: found.value for key, found in self.get_parameters_by_prefix("").items()}
        given = {
            key: given[key]
            for key in given
            if key not in ("use_sim_time", "start_type_description_service")
        }
        for key in given:
            self.undeclare_parameter(key)
        values = nest(given)
        for key in values.keys() - schema.model_fields.keys():
            self.get_logger().warning(f"Ignored: {unknown_key(schema, key)}")
            del values[key]
        self.settings = validate(schema, values, "parameter")
        for key, value in flatten(self.settings.model_dump()).items():
            text, live = schema.model_fields[key.partition(".")[0]].description, key == "alpha"
            descriptor = ParameterDescriptor(
                description=text, read_only=not live, dynamic_typing=live
            )
            self.declare_parameter(key, value, descriptor, ignore_override=True)
        self.task = self.settings.load_task()
        self.health, self.calibration = Health(self, self.task.spec.period), ""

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
        """Free its names too."""
        self._claims.release()
        return super().destroy_node()

    def create_publisher(self, *arguments: Any, **options: Any) -> Any:
        """Without rclpy's watch for ill-matched subscribers, who are warned at their own end.

        The executor polls each watch in Python, before every callback.
        """
        publisher = super().create_publisher(*arguments, **options)
        while publisher.event_handlers:
            self.remove_waitable(watch := publisher.event_handlers.pop())
            watch.destroy()
        return publisher

    def needs_calibration(self) -> None:
        """Add that to the diagnostics."""
        self.health.statuses["calibration"] = lambda: Status(
            OK if self.calibration else ERROR, self.calibration or "none"
        )

    def ready(self, detail: str = "") -> None:
        """Say so."""
        gc.freeze()  # starting up left many objects, and scanning them would stall a step
        self.get_logger().info(f"Ready{detail}")

    def on_alpha(self, change: Callable[[], None]) -> None:
        """Call `change` once the settings hold a new alpha."""

        def check(parameters: list[Parameter]) -> SetParametersResult:
            try:
                for one in (one for one in parameters if one.name == "alpha"):
                    values = {**self.settings.model_dump(), "alpha": str(one.value)}
                    self.settings = validate(type(self.settings), values, "parameter")
                    change()
            except InputError as error:
                return SetParametersResult(successful=False, reason=str(error))
            return SetParametersResult(successful=True)

        self.add_on_set_parameters_callback(check)

    def header(self) -> Header:
        """A header for now, in the fixed frame."""
        return self.stamp(Header())

    def stamp(self, header: Header) -> Header:
        """The same, in place."""
        header.stamp.sec, header.stamp.nanosec = divmod(self.get_clock().now().nanoseconds, 10**9)
        header.frame_id = self.settings.frame
        return header

    def serve(self, form: type, name: str, callback: Callable[[Any, Any], Any]) -> None:
        """Offer a service. A request that fails gets `ok: false` and the reason.

        While a coroutine waits, other requests are answered.
        """

        async def guarded(request: Any, reply: Any) -> Any:
            try:
                if inspect.isawaitable(rest := callback(request, reply)):
                    await rest
                reply.ok = True
            except InputError as error:
                reply.message = str(error)[:_LONGEST_REASON]
            except Exception as error:
                report_fault()
                reply.message = f"the server failed: {error!r}"[:_LONGEST_REASON]
            if hasattr(reply, "calibration") and not reply.calibration:
                reply.calibration = self.calibration
            return reply

        group = ReentrantCallbackGroup()
        self.create_service(form, name, guarded, qos_profile=_REQUESTS, callback_group=group)

    def listen(
        self, form: type, topic: str, callback: Callable[[Any], Any], qos: Any = QUEUE, **more: Any
    ) -> None:
        """Subscribe. A message that the callback refuses is dropped with a warning."""

        async def guarded(message: Any) -> None:
            try:
                if inspect.isawaitable(rest := callback(message)):
                    await rest
            except InputError as error:
                self.get_logger().warning(
                    f"Left a message on {topic} unanswered: {error}"[:_LONGEST_REASON],
                    throttle_duration_sec=1,
                )

        self.create_subscription(form, topic, guarded, qos, **more)

    def finish_step(self, began: float) -> float:
        """Milliseconds since `began` on `time.perf_counter`, which count against the period."""
        seconds = time.perf_counter() - began
        self.health.deadline(seconds <= self.health.period)
        return 1e3 * seconds
