"""Frozen data, settings and limits. Nothing here touches a frame or a terminal."""
