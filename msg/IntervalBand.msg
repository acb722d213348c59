# Where a whole trajectory lies, with probability 1 - alpha. Bounds are infinite where nothing is known.
std_msgs/Header header
string calibration         # that made it
float64 alpha
string[] names             # the states
float64[] times            # seconds from the header's stamp
float64[] mean             # times x names
float64[] lower
float64[] upper
float64[] tube             # (times - 1) x names: the most by which it is off the mean's chords
float64[] knots            # of a clamped cubic B-spline
float64[] control_times    # the Greville abscissae
float64[] control_lower    # control points x names
float64[] control_upper
float64[] spline_residual  # for each name, how far the trajectory may be from its own spline
