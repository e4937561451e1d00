"""Speed, memory and bytes, measured beside the peers in one run."""
