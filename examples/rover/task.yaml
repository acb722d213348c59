# A wheeled robot with no model, read from its odometry and its commands.
state: [x, y, heading, speed, turn]
action: [drive, steer]
angles: [heading]
period: 0.1
configuration: [x, y]
pose: [x, y, heading]   # it drives alike wherever it is
footprint: [[0.21, 0.165], [-0.21, 0.165], [-0.21, -0.165], [0.21, -0.165]]
controls: {drive: [0, 1], steer: [-1.5, 1.5]}
regions: {steps: 3}

topics:
  /odom:
    x: pose.pose.position.x
    y: pose.pose.position.y
    heading: yaw(pose.pose.orientation)
    speed: twist.twist.linear.x
    turn: twist.twist.angular.z
  /cmd_vel:
    drive: twist.linear.x
    steer: twist.angular.z
