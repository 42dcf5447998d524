"""Parameters that long tests share."""

import pytest

from tests.rig.agent import PROTOCOLS

# Every protocol and every database, but not every pair. Responses goes to PostgreSQL, since it stores the most.
each_protocol_and_database = pytest.mark.parametrize(
    ("protocol", "location"), [*((name, "sqlite") for name in PROTOCOLS), ("responses", "postgres")], indirect=True
)
