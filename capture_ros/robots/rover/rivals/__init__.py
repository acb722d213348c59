"""What the shield and the driver are compared with."""
