title: Two models
shared: ["experiment=table", "data.path=inputs/stations.csv", "data.inputs=[t,no2]", "data.targets=[o3]", "data.units={t:K,no2:ppb,o3:ppb}"]
runs:
  linear: [model=linear]
  boosting: [model=boosting, model.trees=10]
columns: {Ozone R2: test/o3/r2, Trees: config/model.trees}
