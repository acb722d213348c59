# The verifier's answer for the robot's current state.
std_msgs/Header header
string calibration
float64[] state
string label       # succ, fail or unc
float64 p_succ
float64 p_fail
float64 p_invalid
string set
string reason      # why the label is unc
