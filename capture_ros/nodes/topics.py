"""A robot's own topics, read through the task's mapping."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any, NamedTuple

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

from capture_ros.errors import InputError
from capture_ros.files.fields import AmbiguousFieldError
from capture_ros.files.samples import FrameError, Sample, SampleReader
from capture_ros.nodes.listening import drain, listen
from capture_ros.nodes.spinning import STEADY
from capture_ros.nodes.transforms import Transforms
from capture_ros.regions.spec import RegionSpec

_SEARCH_INTERVAL = 0.2  # seconds
_QUEUE = 100  # messages, as those that were held up on the way come in a burst


class _Offer(NamedTuple):
    """A message class, and what all of a topic's publishers of that class offer."""

    form: type
    is_reliable: bool
    is_latched: bool

    @property
    def qos(self) -> QoSProfile:
        qos = QoSProfile(depth=_QUEUE)
        if not self.is_reliable:
            qos.reliability = ReliabilityPolicy.BEST_EFFORT
        if self.is_latched:
            qos.durability = DurabilityPolicy.TRANSIENT_LOCAL
        return qos

    def serves(self, wanted: "_Offer") -> bool:
        """Whether a subscription that was made for `wanted` hears these publishers."""
        is_enough = self.is_reliable >= wanted.is_reliable and self.is_latched >= wanted.is_latched
        return self.form is wanted.form and is_enough


def state_topics(spec: RegionSpec) -> RegionSpec:
    """A `spec` with only those of its topics that hold a part of the state."""
    topics = {topic: fields for topic, fields in spec.topics.items() if fields.keys() & spec.state}
    return spec.model_copy(update={"topics": topics})


class MappedTopics:
    """Subscribes to each of a task's `topics`, with the type and the QoS of its publishers.

    Args:
        node: The subscriber. Arrivals are timed on its clock.
        spec: The robot's signals.
        receive: Takes each sample.
        frame: The frame that poses are wanted in. By default, that of the first pose in the state.
        is_strict: Whether a value that is not finite is a fault, and is not just left out.
    """

    def __init__(
        self,
        node: Node,
        spec: RegionSpec,
        receive: Callable[[Sample], object],
        frame: str = "",
        is_strict: bool = False,
    ) -> None:
        self._node = node
        self._receive = receive
        # A transform moves only poses, and would leave the vectors that turn with them behind.
        self._transforms = Transforms(node)
        lookup = None if spec.world_frame else self._transforms.lookup
        self._reader = SampleReader(spec, spec.topics, frame, lookup, is_strict)
        # Not the same one, which would take a blank message's child frame for the robot's.
        self._type_reader = SampleReader(spec, spec.topics, is_strict=is_strict)
        self._subscriptions: dict[str, tuple[_Offer, Any]] = {}
        self._unread: dict[str, tuple[Any, int]] = {}  # the last pose that lacked its frame
        self._ambiguous: set[str] = set()
        self._type_faults: dict[str, str] = {}
        self._message_faults: dict[str, str] = {}
        node.create_timer(_SEARCH_INTERVAL, self._search, clock=STEADY)

    @property
    def faults(self) -> dict[str, str]:
        """For each topic that cannot be read, the reason."""
        return self._message_faults | self._type_faults

    @property
    def child_frame(self) -> str:
        """The robot's own frame, if the messages of its pose have named one."""
        return self._reader.child_frame

    def catch_up(self) -> None:
        """Read every message that is waiting."""
        self._transforms.catch_up()
        for topic, (_, subscription) in self._subscriptions.items():
            drain(subscription, partial(self._on_message, topic))

    def _search(self) -> None:
        node = self._node
        self._type_faults.clear()
        for topic in self._reader.topics:
            publishers = node.get_publishers_info_by_topic(node.resolve_topic_name(topic))
            try:
                if publishers:
                    self._subscribe(topic, self._offer(topic, publishers))
            except InputError as error:
                self._type_faults[topic] = str(error)
        for topic, (message, arrival) in list(self._unread.items()):
            self._read(topic, message, arrival)  # a latched one will not come again
        if self.faults:
            node.get_logger().error("; ".join(self.faults.values()), throttle_duration_sec=10)
        elif waiting := [one for one in self._reader.topics if one not in self._subscriptions]:
            node.get_logger().info(f"Waiting for {', '.join(waiting)}", throttle_duration_sec=10)

    def _offer(self, topic: str, publishers: list[Any]) -> _Offer:
        """That of the first type that has the task's fields. Raises InputError if none has."""
        errors = []
        for type_name in sorted({publisher.topic_type for publisher in publishers}):
            try:
                form = message_class(topic, type_name)
                self._type_reader.check(topic, form())
            except InputError as error:
                errors.append(error)
                continue
            profiles = [one.qos_profile for one in publishers if one.topic_type == type_name]
            return _Offer(
                form,
                all(one.reliability == ReliabilityPolicy.RELIABLE for one in profiles),
                all(one.durability == DurabilityPolicy.TRANSIENT_LOCAL for one in profiles),
            )
        raise errors[0]

    def _subscribe(self, topic: str, offer: _Offer) -> None:
        if topic in self._subscriptions:
            wanted, subscription = self._subscriptions[topic]
            if offer.serves(wanted):
                return
            self._node.destroy_subscription(subscription)
            del self._subscriptions[topic]
            if offer.form is wanted.form:  # a latched command must not be heard as new again
                offer = offer._replace(is_latched=False)
        callback = partial(self._on_message, topic)
        subscription = listen(self._node, offer.form, topic, callback, offer.qos)
        self._subscriptions[topic] = offer, subscription

    def _on_message(self, topic: str, message: Any) -> None:
        if topic not in self._ambiguous:
            self._read(topic, message, self._node.get_clock().now().nanoseconds)

    def _read(self, topic: str, message: Any, arrival: int) -> None:
        try:
            samples = self._reader.read(topic, message, arrival)
        except InputError as error:
            self._message_faults[topic] = str(error)
            if isinstance(error, AmbiguousFieldError):
                self._ambiguous.add(topic)
            elif isinstance(error, FrameError):
                self._unread[topic] = message, arrival
            return
        if samples is None:
            self._unread[topic] = message, arrival
        elif samples:
            self._unread.pop(topic, None)
            self._message_faults.pop(topic, None)
            for sample in samples:
                self._receive(sample)


def message_class(topic: str, type_name: str) -> Any:
    """The class of a `type_name` such as `nav_msgs/msg/Odometry`, on `topic`, if installed."""
    module, _, name = type_name.rpartition("/")
    try:
        return getattr(import_module(module.replace("/", ".")), name)
    except (ImportError, AttributeError, ValueError):
        package = module.partition("/")[0]
        raise InputError(
            f"topics: {topic} is a {type_name}, which is not installed; "
            f"source the workspace that has {package}, and start again"
        ) from None
