# Where the robot's pose stays, at every step of a window at once. The header is that of the state
# that it starts from.
std_msgs/Header header
string calibration      # that made it
float64 alpha           # the miscoverage rate
float64 period          # seconds from one step to the next
string[] names          # the pose: two or three positions, and then a heading if it has one
bool has_heading
float64[] path          # (steps + 1) x names: the start, and then the predicted poses
float64[] half_widths   # steps x names: along and across the heading first; infinite if unbounded
float64[] footprint     # corners x 2, in the robot's frame; empty for a point
