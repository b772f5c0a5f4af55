"""The networks. `spec` describes one without importing torch; `build` makes it."""
