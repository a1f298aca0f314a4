"""Runs the stages over many specs. The command line and the public API both go through here."""
