"""What a worker has to work with, and what it knows of one run."""
