"""Seeded random models, checked against ONNX Runtime and the reference evaluator."""
