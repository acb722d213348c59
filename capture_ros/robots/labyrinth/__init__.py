"""A marble in a tilting labyrinth."""
