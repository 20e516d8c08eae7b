"""The files that users bring or keep: their Python modules, and saved witnesses."""
