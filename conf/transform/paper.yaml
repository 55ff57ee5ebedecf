# Chemistry: the forest paper's predictors and NOx family.
_target_: zoo.systems.chemistry.predictors.PaperPredictors
