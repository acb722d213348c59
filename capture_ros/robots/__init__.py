"""The built-in robots: a folder for each, with all that is particular to it."""
