"""Small exports with planted outages and cohorts. A conversation begins every 20 minutes."""

from datetime import datetime, timedelta

from telemetry import Traffic

OPENING = datetime(2026, 9, 21, 14, 13, 20)  # of all Traffic
HOUR = 3600


def hours_in(time):
    return (time - OPENING) / timedelta(hours=1)


def local_time(day, hour, utc_offset=0):
    """The seconds from the opening to that hour, so many days after the next Monday."""
    return (datetime(2026, 9, 28) + timedelta(days=day, hours=hour - utc_offset) - OPENING).total_seconds()


def exports(days, converse, resource_of=lambda number, hour: {}):
    """`converse(traffic, name, hour)` adds a conversation's checks, under the resource that is given."""
    by_resource = {}
    for number in range(days * 72):
        hour = number / 3
        resource = {"service.name": "appa-runtime"} | resource_of(number, hour)
        traffic = by_resource.setdefault(
            str(resource), Traffic(resource=resource, first_id=1 + len(by_resource) * 10**6)
        )
        traffic.clock = hour * HOUR
        converse(traffic, f"c{number}", hour)
    return [document for traffic in by_resource.values() for document in traffic.documents()]


def working(traffic, name, *, down=False, policy=None):
    """A read, then two queries that an annotator sees. If that is `down`, they fail after five seconds."""
    traffic.check(name, "read", policy=policy)
    for _ in range(2):
        if down:
            asked = [("sql-review", "no_answer", 0, 5)]
            traffic.check(
                name, "query", error="annotation_refused", seconds=5.1, externals=asked, policy=policy
            )
        else:
            traffic.check(
                name, "query", seconds=0.11, externals=[("sql-review", "answered", 0, 0.1)], policy=policy
            )
