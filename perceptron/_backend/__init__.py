"""The backends: their interface, the compiled dispatch targets, and the reference."""
