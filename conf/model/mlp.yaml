# One multi-layer perceptron for all targets.
_target_: zoo.models.mlp.MLP
