"""What a notebook shows. Every name is escaped, so users' text stays text."""

from bayesfleet.notebook.drawing import graph_svg
from bayesfleet.notebook.pages import answer_html, network_html

__all__ = ["answer_html", "graph_svg", "network_html"]
