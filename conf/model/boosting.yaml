# Gradient-boosted trees for each target.
_target_: zoo.models.boosting.Boosting
