"""What a verdict costs. Each figure is measured beside its baseline, in the same run."""
