"""Nested clusterings of a graph, and the choice of the best one."""
