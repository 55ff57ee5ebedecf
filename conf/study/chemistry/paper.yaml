title: The forest paper's coupled runs
runs:
  nox-family: [experiment=chemistry/paper]
  separate-no-no2: [experiment=chemistry/paper, transform.nox_family=false]
coupled:
  days: 30
  seed: 2014
  host: {start_day: 181}
columns:
  O3 change R², random split: validation/O3/r2
  NOx change R², random split: validation/NOx/r2
  O3 NRMSE, day 5: day5/O3/nrmse
  O3 NRMSE, day 30: day30/O3/nrmse
  O3 NMB, day 30: day30/O3/nmb
  Speed-up: speedup
