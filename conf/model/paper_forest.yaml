# The chemistry paper's: each tree on a tenth of each decile.
_target_: zoo.models.forest.Forest
trees: 30
max_leaves: 10000
row_fraction: 0.1
sampling: deciles
feature_fraction: 0.2  # the paper states none; a fifth keeps the fit short
