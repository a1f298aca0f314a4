"""The models of a spec's sections and of the built-in operators, and the readers of their fields."""
