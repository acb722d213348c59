# A car with Ackermann steering. 'steer' is the angle of its front wheels.
# The state is its odometry, in metres, radians and seconds.
state: [x, y, heading, speed, sideways, turn]
action: [drive, steer]
angles: [heading]
period: 0.1
configuration: [x, y]
pose: [x, y, heading]
footprint: [[0.21, 0.165], [-0.21, 0.165], [-0.21, -0.165], [0.21, -0.165]]
controls: {drive: [-0.7, 2.0], steer: [-0.6, 0.6]}
command_timeout: 0.5

topics:
  odom:
    x: pose.pose.position.x
    y: pose.pose.position.y
    heading: yaw(pose.pose.orientation)
    speed: twist.twist.linear.x
    sideways: twist.twist.linear.y
    turn: twist.twist.angular.z
  cmd_vel: {drive: linear.x, steer: angular.z}

plant: capture_ros.robots.rover.plant:Car
exploration: 6000   # ten minutes
