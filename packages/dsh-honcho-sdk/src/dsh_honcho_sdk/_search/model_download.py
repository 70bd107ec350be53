"""Downloads a model's files from Hugging Face, or from the mirror that HF_ENDPOINT names.

The hub's own client sends the user's token to any mirror, and retries a dead one for minutes.
"""

import asyncio
import hashlib
import os
from collections.abc import Mapping, Sequence
from itertools import product
from pathlib import Path

import httpx
from anyio.from_thread import start_blocking_portal
from huggingface_hub import get_token
from tqdm import tqdm

from dsh_honcho import publish

_HUB = "https://huggingface.co"
_SILENCE_SECONDS = 8.0
"""The longest wait for the next bytes. httpx's own timeouts miss a SOCKS handshake."""
_MAX_BYTES = 2**31  # No ONNX file is larger.
_REFUSED = (httpx.codes.UNAUTHORIZED, httpx.codes.FORBIDDEN)
_ABSENT = (*_REFUSED, httpx.codes.NOT_FOUND)


class DownloadError(Exception):
    """A failed download.

    Its two arguments are a phrase that follows "X could not be downloaded", and a remedy.
    """


def download(
    model: str,
    files: Sequence[Sequence[str]],
    folder: Path,
    revision: str,
    digests: Mapping[str, str],
) -> None:
    """Fetch each of `files` under the first of its names that exists, replacing what is here.

    A model with `digests` is public, so no token is ever sent for it.
    """
    if os.environ.get("HF_HUB_OFFLINE", "").lower() in {"1", "on", "true", "yes"}:
        raise DownloadError("as HF_HUB_OFFLINE is set", "Unset it, and run `dsh-honcho install`.")
    endpoint = os.environ.get("HF_ENDPOINT", "").strip().rstrip("/") or _HUB
    token = get_token() if endpoint == _HUB and not digests else None
    revisions = dict.fromkeys((revision, "main"))  # Some mirrors keep only the main branch.
    with start_blocking_portal() as portal:  # The caller's thread may have an event loop already.
        for names in files:
            urls = {
                f"{endpoint}/{model}/resolve/{each}/{name}": name
                for name, each in product(names, revisions)
            }
            try:
                name, content = portal.call(_get_first, urls, token)
                if digests and hashlib.sha256(content).hexdigest() != digests[name]:
                    raise ValueError(f"the {name} that it sent does not match its SHA-256 digest")
            except Exception as error:  # httpx does not wrap ssl, socksio and OS errors.
                raise DownloadError(
                    # Omits any password.
                    f"from {endpoint.rpartition('@')[2]} ({_describe(error)})",
                    "Check the network, the proxy variables and embeddingModel, or name a mirror "
                    "in HF_ENDPOINT. Then run `dsh-honcho install`.",
                ) from error
            _save(folder, name, content, instead_of=names)


async def _get_first(urls: Mapping[str, str], token: str | None) -> tuple[str, bytes]:
    """Return the name and content of the first URL that exists. Send `token` only if refused."""
    headers = [{}, {"Authorization": f"Bearer {token}"}] if token else [{}]
    async with httpx.AsyncClient(follow_redirects=True, timeout=None) as client:
        for url, name in urls.items():
            for each in headers:
                async with (
                    asyncio.timeout(_SILENCE_SECONDS) as limit,
                    client.stream("GET", url, headers=each) as response,
                ):
                    if response.is_success:
                        return name, await _read(response, name, limit)
                if response.status_code not in _REFUSED:
                    break
            if response.status_code not in _ABSENT:
                break
    raise ValueError(f"HTTP {response.status_code} {response.reason_phrase} for {name}")


async def _read(response: httpx.Response, name: str, limit: asyncio.Timeout) -> bytes:
    content, size = bytearray(), int(response.headers.get("content-length", 0))
    with tqdm(desc=name, total=size, unit="B", unit_scale=True, disable=None, leave=False) as bar:
        async for chunk in response.aiter_bytes():
            limit.reschedule(asyncio.get_running_loop().time() + _SILENCE_SECONDS)
            content += chunk
            bar.update(len(chunk))
            if max(size, len(content)) > _MAX_BYTES:
                raise ValueError(f"{name} is larger than 2 GiB")
    return bytes(content)


def _describe(error: Exception) -> str:
    if isinstance(error, TimeoutError):
        return f"no answer for {_SILENCE_SECONDS:g} seconds"
    cause: BaseException | None = error
    while cause:  # httpx says only "All connection attempts failed".
        if isinstance(cause, ConnectionError) and cause.errno:
            return os.strerror(cause.errno)
        cause = cause.__cause__ or cause.__context__
    return str(error) or type(error).__name__


def _save(folder: Path, name: str, content: bytes, *, instead_of: Sequence[str]) -> None:
    try:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        publish(folder / name, content)
        for other in set(instead_of) - {name}:
            (folder / other).unlink(missing_ok=True)
    except OSError as error:
        raise DownloadError(
            f"to {folder} ({error.strerror})",
            "Check its permissions and the free disk space, then run `dsh-honcho install`.",
        ) from error
