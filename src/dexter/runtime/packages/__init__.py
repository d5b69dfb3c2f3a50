"""Packages of skills, prompt templates, themes and extensions. See docs/packages.md."""
