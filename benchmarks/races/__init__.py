"""The parts of speed.py: a module for each kind of row, and what they share."""
