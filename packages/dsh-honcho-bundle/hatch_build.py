"""Leave out onnxruntime and the DSH runtime on a system that cannot use their wheels.

Neither has a source distribution, and both need glibc 2.28, macOS 14 or 64-bit Windows. Dependency
markers cannot tell musl from glibc, so this is decided when the bundle is built from source.
"""

from typing import Any

from hatchling.metadata.plugin.interface import MetadataHookInterface
from packaging.tags import platform_tags

_SUPPORTED_TAGS = ("manylinux_2_28_", "macosx_14_0_", "win_")


class ExtrasForThisSystem(MetadataHookInterface):
    def update(self, metadata: dict[str, Any]) -> None:
        supported = any(tag.startswith(_SUPPORTED_TAGS) for tag in platform_tags())
        metadata["optional-dependencies"] = {
            name: requirements if supported else []
            for name, requirements in self.config["extras"].items()
        }
