"""Builds, keepalive, vortex and fanouts in one shape, wherever they were started."""
