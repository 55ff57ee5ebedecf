# A random forest for each target.
_target_: zoo.models.forest.Forest
