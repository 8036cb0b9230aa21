"""Layers of policy, for property tests."""

from hypothesis import strategies as st

from borneout import Policy


def some(*items):
    return st.lists(st.sampled_from(items), unique_by=str, max_size=3)


_verifiers = st.fixed_dictionaries(
    {"name": st.sampled_from(["types", "lint"]), "run": st.sampled_from(["mypy", "true"])}
)
layers = st.lists(
    st.one_of(
        st.tuples(st.just(key), values)
        for key, values in {
            "require": some("tests_passed", "commands_run"),
            "provenance": some("trusted", "observed", "derived", "model_claim"),
            "relevance_veto": st.booleans(),
            "network": st.booleans(),
            "protect": some("migrations/**", "docs/**", "*.sql"),
            "writable": some("**", "src/**", "src/shop/**", "src/a.py", "docs/**", "*.py", "src", "/src/*.py"),
            "runners": some("mise run test", "true"),
            "task_may": some("verify", "refactor", "may_change_tests"),
            "depth": st.integers(0, 3),
            "budget": st.dictionaries(st.sampled_from(["tokens", "seconds"]), st.sampled_from([50, 500, None])),
            "verifiers": st.lists(_verifiers, unique_by=lambda verifier: verifier["name"], max_size=2),
        }.items()
    ),
    max_size=3,
).map(lambda pairs: Policy.model_validate(dict(pairs)))
