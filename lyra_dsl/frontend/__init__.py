"""From a world file to its model."""
