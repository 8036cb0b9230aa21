"""The last step of action.yml: `borneout check` as a required check on GitHub."""
