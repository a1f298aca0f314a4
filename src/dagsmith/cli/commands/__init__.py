"""A module for each command. Each imports the compiler only when it runs, to keep `--help` quick."""
