import pytest

from dsh_honcho.testing.conformance import Conformance
from dsh_honcho_sdk import Provider, ProviderSettings
from dsh_honcho_sdk.testing import StandInHoncho


class TestWithHoncho(Conformance):
    @pytest.fixture(params=[True, False], ids=["local copy", "Honcho only"])
    async def memory(self, request, settings, workspace):
        with StandInHoncho(workspaces=[workspace]) as honcho:
            remote = ProviderSettings(
                state_root=settings.state_root,
                embedding_model="",
                base_url=honcho.url,
                api_key_env="",
                workspace_id=workspace,
                user_peer_id="synthetic_human",
                local_store=request.param,
            )
            async with Provider(remote) as provider:
                yield provider
            assert not list(settings.state_root.glob("outbox/*/*.json"))
