"""Persian text: letters, normalising, spelling and numbers."""
