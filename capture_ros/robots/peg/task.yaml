# A peg held over a hole, in the plane y = 0. Metres, radians, seconds and newtons.
# (x, z) is the centre of the peg's tip, from the centre of the hole's floor, with z up.
# theta turns right-handedly about +y: it is 0 upright, and positive with the hand towards +x.
# force is the peak contact force during the step that led to the state.
# The actions place the impedance controller's target, relative to the pose at the step's start.
state: [x, z, theta, vx, vz, omega, force]
action: [push_x, push_z, turn]
period: 0.06666666666666667

configuration: [x, z, theta]
model: capture_ros.robots.peg.model:PegModel
space: capture_ros.robots.peg.space:PegSpace
regions:
  particles: 8
  k: 4
  steps: 2
  scale: {x: 0.05, z: 0.05, theta: 1.0}   # a turn counts as far as it moves the peg's far end
ceilings: {force: 15}

plant: capture_ros.robots.peg.plant:PegPlant
exploration: 30000
mission: capture_ros.robots.peg.mission:PegMission
view: capture_ros.robots.peg.view:PegView
