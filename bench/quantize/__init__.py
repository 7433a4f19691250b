"""Tenon's quantiser beside those of ONNX Runtime and NNCF."""
