"""The models of a task that names none, and how held-out steps choose among them."""
