"""Readers: each turns one kind of file into labelled arrays."""
