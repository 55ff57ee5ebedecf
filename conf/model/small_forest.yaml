# Forests that fit in seconds: a part of the rows and features.
_target_: zoo.models.forest.Forest
feature_fraction: 0.25
row_fraction: 0.3
