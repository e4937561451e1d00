"""The parts of `benchmarks.thesis`. An experiment yields the table that its docstring names."""
