from hypothesis import HealthCheck, settings


def seeded(examples):
    """The same examples on every run."""
    return settings(
        max_examples=examples,
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
