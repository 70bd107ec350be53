"""Peer aliases and the roster, as users write them."""

import pytest
from pydantic import ValidationError

from dsh_honcho_sdk import ProviderSettings


def test_malformed_entries_are_skipped_and_named():
    settings = ProviderSettings(
        agent_peer_ids="ok,not ok", peer_aliases="lone,=x,y=,a=b=c,,a=b,a=b,a=z,"
    )
    assert settings.malformed_peer_entries == ["lone", "=x", "y=", "a=b=c", "a=z", "not ok"]
    assert settings.identity.resolve("a") == "b"


def test_a_comma_in_a_table_makes_no_second_alias():
    settings = ProviderSettings(peer_aliases={"a": "b,c=d"})
    assert settings.malformed_peer_entries == ["a=b,c=d"]
    assert settings.identity.resolve("c") == "c"


@pytest.mark.parametrize("value", [5, [5], {"a": 5}])
@pytest.mark.parametrize("key", ["agent_peer_ids", "peer_aliases"])
def test_what_is_not_text_is_refused(key, value):
    with pytest.raises(ValidationError, match="must"):
        ProviderSettings(**{key: value})
