"""Making keys, and checking them at the door."""
