"""Plays labelled messages through the whole loop.

The messages in `messages.jsonl` were written for this project by a language model, and are
model-labelled.
"""
