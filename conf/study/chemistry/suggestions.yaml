title: The forest paper's suggestions
runs:
  paper: [experiment=chemistry/paper]
  boosting: [experiment=chemistry/paper, model=boosting, model.trees=150]
  photolysis-components: [experiment=chemistry/paper, transform.photolysis_components=3]
  pruned: [experiment=chemistry/pruned]
columns:
  O3 change R², unseen world: test/O3/r2
  NOx change R², unseen world: test/NOx/r2
  Share of species above 0.9: test/share_of_species_with_r2_above_0.9
  File: export/bytes
  Speed-up: speedup
