"""The closed loop that demos run, with or without ROS 2."""
