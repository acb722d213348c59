# The model's particles for the first steps of one Command.
std_msgs/Header header
uint32 episode
uint32 step
string calibration    # whose model made them
float64[] state       # where they started
float64[] actions     # steps x actions
uint32 count          # particles in each step
float64[] particles   # steps x states x count
float64 work_ms       # time spent on this control step so far
