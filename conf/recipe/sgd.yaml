# Plain SGD at a constant rate, averaged over the last quarter.
_target_: zoo.training.recipe.Recipe
optimizer: sgd
learning_rate: 0.05
schedule: constant
epochs: 100
patience: null
average_last: 0.25
