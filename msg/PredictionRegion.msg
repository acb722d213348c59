# Where the robot may be. To test a configuration: find its kind of stratum in `space`, and move
# it onto that stratum; divide its differences from the particles by `scale`, wrapping angles; it
# is inside if the k-th smallest Euclidean norm is at most that kind's threshold.
std_msgs/Header header
string calibration      # that made it
uint32 steps_ahead
float64 alpha           # the miscoverage rate
string[] names          # the configuration's dimensions
bool[] is_angle
float64[] scale
float64[] particles     # particles x dimensions
uint32 k
string space            # JSON: the box or maze, and its contact tolerance
string[] kinds
float64[] thresholds    # one for each kind; infinite where the region is unbounded
float64[] lower         # a bounding box; NaN if the region is empty
float64[] upper
