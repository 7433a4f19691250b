"""Each operator alone, beside ONNX Runtime."""
