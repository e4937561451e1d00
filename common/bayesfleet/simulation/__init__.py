"""The production sites and hubs, run without sockets to see what they cost and how far they err."""
