"""A process that has borneout loaded, so that a command need not spend a second and more on imports.

`borneout up` starts it. For each command it forks a copy of itself, which takes the caller's arguments, variables,
folder and open files, and dies with the caller. So a command behaves as it would have, and shares nothing with another.
The resident itself reads no request and holds no key. Where it declines, the command runs in its own process.
"""
