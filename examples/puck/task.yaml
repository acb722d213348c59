# A puck that is pushed around a walled table.
state: [x, y, vx, vy]
action: [fx, fy]
period: 0.05

configuration: [x, y]
model: puck.py:step
space:
  bounds: {x: [0, 1], y: [0, 0.6]}
  tolerance: 1.0e-4

plant: puck.py:Table

# For the planner:
controls: {fx: [-2, 2], fy: [-2, 2]}
costs: {distance: steer.py:distance}
