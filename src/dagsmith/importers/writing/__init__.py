"""Drafts to the files of a project."""
