"""The coordinator: it holds the model, answers queries and keeps each site's counts."""
