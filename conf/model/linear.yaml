# Least squares.
_target_: zoo.models.linear.Linear
