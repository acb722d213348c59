# The plant's state at the start of a control step.
std_msgs/Header header
uint32 episode
uint32 step
float64[] state     # in the order of the task's `state`
float64[] applied   # the action of the step before; zeros at step 0
string outcome      # running, success, failure or timeout
Percept[<=1] percept   # from a plant whose true state the robot does not see
