# What the shield, or the planner on a robot's own topics, did with one command, and why.
string PASSED=passed
string LIMITED=limited     # to what was calibrated
string CHANGED=changed     # to the nearest action from which the robot can still stop
string CREEPING=creeping   # away from an obstacle that is too near
string STOPPED=stopped     # for an obstacle
string FAULT=fault         # stopped for bad or stale input, or an unbounded tube
string IDLE=idle           # stopped, as there is no command or no goal

std_msgs/Header header     # when it was decided, and the odometry's frame
string verdict             # one of the above
string reason
float64[] wanted           # the action that was asked of the shield; empty if there is none
float64[] action           # the action that was given
float64[] point            # x and y of the obstacle that it acted for; empty if there is none
float64 speed_limit        # m/s
string limit_reason        # why the log limits the speed; empty if it does not
bool alarm                 # whether the robot has stopped matching its calibration
float64 widening           # the factor on the tube's widths
float64 work_ms            # time spent on this decision
