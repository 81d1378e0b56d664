"""The loops that answer messages and learn from feedback."""
