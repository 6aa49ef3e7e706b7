"""The expression grammar and the JSON Schema of world files."""
