"""What borneout knows of each language: its projects, its test runners and their hooks."""
