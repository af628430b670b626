"""The one generated pass from a decoded picture to a model's input."""
