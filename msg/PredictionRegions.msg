# The regions 1, 2, ... steps ahead of one State, under the plan that answered it.
std_msgs/Header header  # the time and the frame of the state that they start from
uint32 episode
uint32 step
PredictionRegion[] regions
float64 work_ms   # time spent on this whole control step
