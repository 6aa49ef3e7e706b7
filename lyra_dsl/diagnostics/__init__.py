"""Places in a file, and the errors that point at them."""
