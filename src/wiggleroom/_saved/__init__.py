"""The file that `--save` writes and `wiggleroom predict` opens. docs/saved-models.md describes it."""
