import time

import numpy as np
from geometry_msgs.msg import TwistStamped
from rclpy.time import Time
from sensor_msgs.msg import JointState
from test_sensor import STORED, cart, drive

from capture_ros import msg
from capture_ros.nodes import convert


def test_the_server_estimates_from_a_robots_own_topics(new_stack, rng):
    stack = new_stack(None)
    published = stack.watch(msg.PredictionRegions, "regions")
    pushes = stack.node.create_publisher(TwistStamped, "push", 100)
    joints = stack.node.create_publisher(JointState, "joints", 100)
    stack.start("region_server", task=STORED / "task.yaml", fitted=STORED / "regions.npz")
    stack.until(lambda: pushes.get_subscription_count() and joints.get_subscription_count())
    states, measurements, commands = drive(cart(), rng, 600, dead_time=1)
    steps = iter(range(len(commands)))

    def publish():
        step = next(steps)
        push, joint = (
            TwistStamped(),
            JointState(name=["cart"], position=measurements[step].tolist()),
        )
        push.twist.linear.x = commands[step].item()
        push.header.stamp = joint.header.stamp = Time(nanoseconds=(100 + step) * 10**8).to_msg()
        pushes.publish(push), time.sleep(0.01), joints.publish(joint), time.sleep(0.02)

    stack.until(lambda: publish() or len(published) >= 70)
    regions = [one.regions[0] for one in published]
    assert np.isinf(regions[0].thresholds).all()
    bounded = [one for one in regions if np.isfinite(one.thresholds).all()]
    truths = [
        states[Time.from_msg(one.header.stamp).nanoseconds // 10**8 - 100, :1] for one in bounded
    ]
    hits = [
        convert.region(one).contains(x[None])[0] for one, x in zip(bounded, truths, strict=True)
    ]
    assert len(hits) > 35 and np.mean(hits) > 0.7
    assert np.median([one.upper[0] - one.lower[0] for one in bounded]) < 0.2
