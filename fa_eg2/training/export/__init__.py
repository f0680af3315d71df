"""ONNX export, and calibration of the exported model on dev data."""
