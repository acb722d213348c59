# An obstacle over the task's `position` names.
string name
string shape       # box, sphere or half_space
float64[] values   # the lower and upper corners; the centre and radius; or n and c of n . p >= c
