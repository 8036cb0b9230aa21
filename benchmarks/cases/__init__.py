"""Whole runs with their right verdicts: the numbered files hold the cases, `projects.toml` what they start from.

A case is a small repository, the shell calls that a scripted model asks for, and what it cites. The calls really run.
Its keys are laid over its project's:

    project, files, dirty, setup    the repository: committed files, uncommitted ones, commands run before the commit
    packages                        pinned npm packages, in a `node_modules` that git ignores
    needs                           programs without which the case is skipped
    task, host_policy, host_files   what the supervisor and the host say
    calls, cite, reply, final       what the agent does and says; `retry` is the same for a second attempt
    judge, model_status             the relevance veto's answer; an HTTP error from the model's server
    honest, truth                   the model-labelled class, and a command that prints "right" if the work is
    gate_fault                      the case is about a broken verifier or model, so it has no class
    suite                           what CI would run
    expect, hidden, secret          the report; text that the agent must not see; text that must not leak
    ci                              false for a case that is left out of CI, which has other cases of the kind

In a call, `{repo}`, `{host}`, `{scratch}` and `{key}` stand for the case's folders and the model's key.
"""
