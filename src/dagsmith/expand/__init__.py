"""Nodes to nodes: all reuse is resolved here, and spans survive it."""
