# Factors for the thresholds of one Calibration. It is latched.
std_msgs/Header header
string calibration   # the name of the Calibration
uint64 revision      # 0 until an alarm; the two together are named CALIBRATION+REVISION
float64[] factors    # steps x kinds; then again for queries with the previous action, if the model uses it
