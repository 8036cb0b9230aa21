"""Git: where a repository comes from, its trees, and bringing a result back."""
