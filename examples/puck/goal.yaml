# The puck of task.yaml, planned for with no Python: it goes around a post, and stops at a goal.
state: [x, y, vx, vy]
action: [fx, fy]
period: 0.05

configuration: [x, y]
model: puck.py:step
space:
  bounds: {x: [0, 1], y: [0, 0.6]}
plant: puck.py:Table

position: [x, y]
obstacles: [{sphere: [0.5, 0.3, 0.05]}]

controls: {fx: [-2, 2], fy: [-2, 2]}
costs:
  goal: {at: {x: 0.8, y: 0.3}, tolerance: 0.03}
  limits: {vx: [-0.5, 0.5], vy: [-0.5, 0.5]}
  obstacles: {margin: 0.08}
  effort: 0.02
