"""Inference with ONNX Runtime. It needs no training or physics library."""
