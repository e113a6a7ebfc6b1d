"""A finished fit: its tables and draws, what follows from them, and its files."""
