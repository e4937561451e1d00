"""How sites keep a hub's counts within bounds. `base` has the interface."""
