"""From an exported program to one that is checked and ready to save."""
