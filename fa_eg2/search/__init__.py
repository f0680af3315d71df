"""Finding words in recordings by their sound: the index, its storage, and queries."""
