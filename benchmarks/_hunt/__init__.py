"""Random closed loops, and the truth about them, for the hunt for wrong answers."""
