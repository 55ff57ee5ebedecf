# Real chemistry (TS4) in idealised worlds, drawn from a seed.
_target_: zoo.systems.chemistry.worlds.Worlds
seed: ${seed}
