"""From a model's output tensors to objects and results: a module for each `output.type`."""
