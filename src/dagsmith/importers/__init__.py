"""Other tools' DAGs to specs: a reader for each format makes drafts, and `writing` makes a project of them."""
