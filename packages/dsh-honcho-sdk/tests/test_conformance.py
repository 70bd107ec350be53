import pytest

from dsh_honcho.testing.conformance import Conformance


class TestByWords(Conformance):
    @pytest.fixture
    def memory(self, project):
        return project.provider


class TestByWordsAndMeaning(Conformance):
    @pytest.fixture
    def memory(self, project_with_meaning):
        return project_with_meaning.provider
