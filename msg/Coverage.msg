# How often the latest outcomes lay where they were predicted to.
std_msgs/Header header
string calibration
float64 alpha
string standing      # nominal, alarm or recovered
uint32 alarms        # since the calibration was loaded
float64 evidence     # of under-coverage; an alarm comes at 1
float64 widening     # the largest factor on any threshold
string[] kinds       # all, and then each kind of stratum
uint32[] counts      # the latest outcomes of each, at most 500
float64[] coverage   # NaN without any
