# What the navigator chose for one State.
std_msgs/Header header
uint32 episode
uint32 step
float64[] setpoint
IntervalBand[<=1] band   # under which the setpoint was last accepted
uint32 age               # steps since then; more than 0 while it is held without a new band
float64 work_ms          # time spent on this control step, with the services' round trips
