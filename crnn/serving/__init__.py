"""The HTTP service: PaddleOCR's protocol, a route for cut lines, and a page to try it on."""
