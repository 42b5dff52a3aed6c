"""Edit the text of a file, wherever the new text is sure to mean the same."""
