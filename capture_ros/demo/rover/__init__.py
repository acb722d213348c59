"""The rover demo: its methods, its loop without ROS 2, and its pictures."""
