# An arm that wipes a table, past a cup. MuJoCo is its model, and finds its contacts.
# Radians and seconds. The actions are the joints' commanded speeds.
state: [yaw, shoulder, elbow, yaw_speed, shoulder_speed, elbow_speed]
action: [to_yaw, to_shoulder, to_elbow]
period: 0.05

configuration: [yaw, shoulder, elbow]
model: arm.py:model
space: arm.py:space
regions: {steps: 4, distil: true}   # MuJoCo itself takes seconds for a plan

plant: arm.py:Arm

# For the planner. The cup stands for the poses within 0.2 rad of one with the pad on the table.
position: [yaw, shoulder, elbow]
obstacles: [{name: cup, sphere: [0, -0.3, 1.53, 0.2]}]
controls: {to_yaw: [-1, 1], to_shoulder: [-0.8, 1], to_elbow: [-1, 1]}
costs:
  goal: {at: {yaw: 0.6, shoulder: -0.3, elbow: 1.53}, tolerance: 0.05}
  effort: 0.02
