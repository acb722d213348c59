# The plan that answers one State.
std_msgs/Header header
uint32 episode
uint32 step
float64[] action       # to apply now
float64[] plan         # every planned action, from this one on: steps x actions
float64[] path         # the expected states, from the current one on: (steps + 1) x states
bool safe              # the plan's calibrated regions are bounded, and hold no hazard
string calibration     # that it was planned with
string[] cost_names
float64[] costs        # each weighted cost term of this plan
float64 work_ms        # time spent on this control step so far
