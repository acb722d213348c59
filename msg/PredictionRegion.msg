# Where the robot may be. To test a configuration: find its kind of stratum in `space`, and move
# it onto that stratum; divide its differences from the particles by `scale`, wrapping angles; it
# is inside if the k-th smallest Euclidean norm is at most that kind's threshold. If `plane` names
# two dimensions, first turn the differences in those by minus `heading`.
std_msgs/Header header  # the time that it is for, and the state's frame
string calibration      # that made it
uint32 steps_ahead
float64 alpha           # the miscoverage rate
string[] names          # the configuration's dimensions
bool[] is_angle
float64[] scale
uint32[<=2] plane       # where x and y stand, for a task whose pose has a heading
float64 heading         # of the axis that the scale of x is along
float64[] particles     # particles x dimensions
uint32 k
string space            # JSON: the box or maze, and its contact tolerance
string[] kinds
float64[] thresholds    # one for each kind; infinite where the region is unbounded
float64[] lower         # a bounding box; NaN if the region is empty
float64[] upper
