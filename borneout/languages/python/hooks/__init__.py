"""Files that run inside the sandbox, in the project's own interpreters. They import nothing from borneout."""
