"""Training. `loop.train` is the place to start reading."""
