"""A stand-in for `ros2 bag record`: python make_bag.py FOLDER SEED drives for 20 minutes."""

import sys

import numpy as np
from rosbags.rosbag2 import StoragePlugin, Writer

from capture_ros.demo.bag import message_writer

rng, (x, y, heading, speed, turn) = np.random.default_rng(int(sys.argv[2])), np.zeros(5)
with Writer(sys.argv[1], version=8, storage_plugin=StoragePlugin.MCAP) as bag:
    write = message_writer(bag)
    for tick in range(24_000):  # odometry at 20 Hz, and commands at 2 Hz
        now = 1_800_000_000 * 10**9 + tick * 50_000_000
        header = {"stamp": {"sec": now // 10**9, "nanosec": now % 10**9}}
        if tick % 10 == 0:
            homeward = np.sin(np.arctan2(-y, -x) - heading) * np.hypot(x, y) / 4
            drive, steer = rng.uniform(0, 1), np.clip(rng.normal(homeward, 0.7), -1.5, 1.5)
            twist = {"linear": {"x": drive}, "angular": {"z": steer}}
            write("/cmd_vel", "geometry_msgs/msg/TwistStamped", now, header=header, twist=twist)
        attitude = {"z": np.sin(heading / 2), "w": np.cos(heading / 2)}
        pose = {"pose": {"position": {"x": x, "y": y}, "orientation": attitude}}
        twist = {"twist": {"linear": {"x": speed}, "angular": {"z": turn}}}
        write("/odom", "nav_msgs/msg/Odometry", now, header=header, pose=pose, twist=twist)
        speed += 0.2 * (drive - speed) + rng.normal(0, 0.005 + 0.02 * abs(speed))
        turn += 0.3 * (steer - turn) + rng.normal(0, 0.03)
        heading += 0.05 * turn
        x, y = x + 0.05 * speed * np.cos(heading), y + 0.05 * speed * np.sin(heading)
