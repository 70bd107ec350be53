"""A provider for tests. The suite that providers must pass is in `.conformance`."""

from dsh_honcho.testing._fake import FakeMemory

__all__ = ["FakeMemory"]
