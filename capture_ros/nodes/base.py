"""What every node shares: checked parameters, headers and guarded callbacks."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

from rcl_interfaces.msg import ParameterDescriptor
from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from std_msgs.msg import Header

from capture_ros.demo.settings import NODE_SETTINGS, NodeSettings
from capture_ros.errors import InputError
from capture_ros.files.params_file import flatten, nest
from capture_ros.files.schema import unknown_key, validate

LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
QUEUE = 20
STEADY = Clock(clock_type=ClockType.STEADY_TIME)  # for timers that must run while sim time stands
_Settings = TypeVar("_Settings", bound=NodeSettings)


class StackNode(Node, Generic[_Settings]):
    """A node with read-only parameters, which its pydantic settings name, check and describe."""

    settings: _Settings

    def __init__(self, name: str, **options: Any) -> None:
        super().__init__(name, automatically_declare_parameters_from_overrides=True, **options)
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
            text = schema.model_fields[key.partition(".")[0]].description
            descriptor = ParameterDescriptor(description=text, read_only=True)
            self.declare_parameter(key, value, descriptor, ignore_override=True)
        self.task = self.settings.load_task()

    def header(self) -> Header:
        """A header for now, in the fixed frame."""
        return Header(stamp=self.get_clock().now().to_msg(), frame_id=self.settings.frame)

    def serve(self, form: type, name: str, callback: Callable[[Any, Any], None]) -> None:
        """Offer a service. A request that the callback refuses gets `ok: false` and the reason."""

        def guarded(request: Any, reply: Any) -> Any:
            try:
                callback(request, reply)
                reply.ok = True
            except InputError as error:
                reply.message = str(error)
            return reply

        self.create_service(form, name, guarded)

    def listen(
        self, form: type, topic: str, callback: Callable[[Any], None], qos: Any = QUEUE
    ) -> None:
        """Subscribe. A message that the callback refuses is dropped with a warning."""

        def guarded(message: Any) -> None:
            try:
                callback(message)
            except InputError as error:
                self.get_logger().warning(
                    f"Refused a message on {topic}: {error}", throttle_duration_sec=1
                )

        self.create_subscription(form, topic, guarded, qos)
