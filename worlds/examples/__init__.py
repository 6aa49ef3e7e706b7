"""Published designs."""
