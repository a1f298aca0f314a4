"""Runs in the environment of the emulators, whose versions are pinned."""
