"""What `by` and `where` can name, besides the dimensions of a single question."""

PERIODS = ("hour", "day", "week")  # in UTC; a week begins on Monday
SHORT_NAMES = ("service", "env", "version", "machine")  # of resource attributes
RESOURCE_PREFIX = "resource."
ANY_RESOURCE = "resource.NAME"  # stands for every resource attribute in a list of dimensions

COHORTS = (*SHORT_NAMES, ANY_RESOURCE)
SHARED = ("policy", *PERIODS, "conversation", *COHORTS)


def is_resource_attribute(name: object) -> bool:
    """`name` is as the user gave it, which need not be text."""
    return name in SHORT_NAMES or (str(name).startswith(RESOURCE_PREFIX) and name != RESOURCE_PREFIX)
