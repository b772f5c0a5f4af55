"""From a name, a file or a folder to a model. Importing this package does not import torch."""
