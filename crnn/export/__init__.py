"""Writing a model as one ONNX file, checked against the original."""
