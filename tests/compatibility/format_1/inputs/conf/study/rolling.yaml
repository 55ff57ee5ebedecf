title: A rolling correction
shared: [experiment=grid, data.path=inputs/monthly.nc, "data.inputs=[control,lat]",
  "data.targets=[co]", data.control=control, data.period=monthly]
runs:
  linear: [model=linear]
rolling: {years: 2}
