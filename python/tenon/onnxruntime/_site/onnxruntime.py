"""Replaces itself by tenon.onnxruntime."""

import tenon.onnxruntime

tenon.onnxruntime.install()
