"""From syntax trees to the graph."""
