"""Published packages that call ONNX Runtime, run unchanged on it and on Tenon."""
