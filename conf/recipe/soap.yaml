# The SOAP optimiser, with a decaying rate and early stopping.
_target_: zoo.training.recipe.Recipe
optimizer: soap
