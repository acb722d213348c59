"""The demos: a simulated robot and its controller in one process, and the files that they leave."""
