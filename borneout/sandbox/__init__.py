"""A view of a tree in which a command can run. bubblewrap, layers and the proxy stand behind it."""
