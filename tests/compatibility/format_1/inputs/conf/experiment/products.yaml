# @package _global_
defaults:
  - /experiment/grid
  - _self_

name: products
data:
  path: inputs/products
  inputs: [temperature, voc, lat]
  targets: [hcho]
  period: daily
  region: {south: 10, north: 14, west: 70, east: 76}
  boxes: {West: {south: 10, north: 14, west: 70, east: 72}}
  products:
    weather:
      variables: {temperature: t2m, voc: [ethane, propane]}
      hours: [6, 12]
    satellite:
      variables: {hcho: column_amount}
      keep: [quality == 0]
      shift_hours: -24
model: {hidden: [4, 4], kernels: [3, 1, 3]}
transform: {intervals: true}
recipe: {epochs: 4}
