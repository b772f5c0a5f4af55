"""PP-OCR recognisers: an ONNX graph, run and trained in torch."""
