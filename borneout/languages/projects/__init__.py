"""What the files of a project mean: pure rules over `Files`, one ecosystem at a time."""
