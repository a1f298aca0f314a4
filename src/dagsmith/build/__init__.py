"""Expanded nodes to a `Dag`, through the models."""
