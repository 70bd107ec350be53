import pytest

from dsh_honcho.testing import FakeMemory
from dsh_honcho.testing.conformance import Conformance


class TestFakeMemory(Conformance):
    @pytest.fixture
    def memory(self):
        return FakeMemory()
