# @package _global_
# Your own files. Needs data.path, data.inputs and data.targets.
name: table
