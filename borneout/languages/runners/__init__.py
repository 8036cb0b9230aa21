"""Running one check, and reading which of its tests passed."""
