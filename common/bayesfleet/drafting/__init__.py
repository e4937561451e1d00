"""From users' own files to a model file, and whether files fit one."""
