"""A compiled stand-in for a slow model, learned from that model and from the log."""
