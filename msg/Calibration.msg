# The calibration in force. It is latched.
std_msgs/Header header
string name       # a digest of `fitted`, by which other messages say what made them
float64 alpha
uint32 steps      # how many steps ahead are calibrated
string[] kinds
uint32[] counts   # calibration scores: steps x kinds
uint8[] fitted    # the contents of a fitted file, which hold no code
