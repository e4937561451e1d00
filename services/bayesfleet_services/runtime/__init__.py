"""What both services stand on: servers, streams, logs, metrics and the database."""
