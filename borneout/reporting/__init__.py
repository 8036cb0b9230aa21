"""A report in words and in Markdown, for the terminal, CI and the Temporal UI alike."""
