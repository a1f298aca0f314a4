"""The language server: the compiler, on the text in an editor."""
