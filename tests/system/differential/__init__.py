"""Random nodes of every operator, checked against ONNX Runtime and `onnx.reference`."""
