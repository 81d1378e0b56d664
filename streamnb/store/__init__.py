"""All access to Redis."""
