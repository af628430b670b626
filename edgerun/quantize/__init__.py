"""Making a float model's layers int8, and measuring what any change does to a model's answers."""
