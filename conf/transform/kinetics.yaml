# Chemistry: production and loss, never negative, nitrogen conserved.
_target_: zoo.systems.chemistry.kinetics.Kinetics
