"""The modules from which programs import ONNX Runtime's classes and exceptions."""
