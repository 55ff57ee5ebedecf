# Three hidden layers beside a linear path.
_target_: zoo.models.mlp.MLP
hidden: [96, 96, 96]
shortcut: true
