"""Connects the provider's digest scheduler to DSH's model, through the bridge."""

import asyncio
import itertools
from collections.abc import Sequence
from pathlib import Path

from dsh_agent_memory import Turn
from dsh_honcho import Caller, Json
from dsh_honcho_bundle import OpenMemory
from dsh_honcho_bundle.dsh._wire import Wire
from dsh_honcho_sdk import Provider
from dsh_honcho_sdk.digests import Answer, Origin, Question, Scheduler

_TIMEOUT_SECONDS = 300
_GRACE_SECONDS = 10
"""How much longer the worker waits, in case an adapter ignores the bridge's timeout."""
_USAGE_FIELDS = ("inputTokens", "cacheReadTokens", "cacheWriteTokens", "outputTokens")


class Digests:
    """The digests of one worker. With another provider or no local store, it does nothing."""

    def __init__(self, memory: OpenMemory, wire: Wire) -> None:
        self._memory, self._wire = memory, wire
        self._numbers = itertools.count(1)
        self._waiting: dict[int, asyncio.Future[list[Json]]] = {}
        self._scheduler = None
        if isinstance(provider := memory.provider, Provider) and provider.has_local_copy:
            self._scheduler = Scheduler(
                provider.parts, provider.digest_policy, self.ask, self.is_excluded, memory.artifacts
            )

    async def run(self) -> None:
        """Make digests until cancelled. If they are off, return at once."""
        if self._scheduler:
            await self._scheduler.run()

    def close(self) -> None:
        if self._scheduler:
            self._scheduler.close()

    async def note_turn(
        self, caller: Caller, turn: Turn, exchange: Sequence[Json], folders: Sequence[str]
    ) -> None:
        """Record the model of a turn that is about to be captured, even while digests are off."""
        is_captured = self._memory.config.agent_memory.capture != "off" and not caller.subagent
        if not (self._scheduler and is_captured):
            return
        # The model that wrote the last message has seen the whole exchange.
        for event in reversed([event for request in exchange for event in request["events"]]):
            match event:
                case {
                    "data": {"message": {"source": {"provider": str(name), "model": str(model)}}}
                }:
                    origin = Origin(name, model, tuple(folders))
                    await self._scheduler.note_turn(caller.session, turn.created_at, origin)
                    return

    def is_excluded(self, project: str, folders: Sequence[str]) -> bool:
        """Tell whether any of `folders` is now excluded. If empty, check the project's folders."""
        config, projects = self._memory.config, self._memory.projects
        if not config.provider.exclude:
            return False
        checked = map(Path, folders) if folders else projects.folders_of(project)
        return not all(projects.resolve(each, remember=False) for each in checked)

    async def ask(self, question: Question) -> Answer:
        """Ask DSH's model, without reasoning if the model lets that be switched off."""
        request = {
            "provider": question.provider,
            "model": question.model,
            "system": question.system,
            "maxTokens": question.max_tokens,
            "messages": [{"role": "user", "content": [{"type": "text", "text": question.text}]}],
        }
        chunks = await self._stream(request | {"reasoningEffort": "off"})
        # DSH rejects an unsupported setting before it calls the model, so a retry costs nothing.
        if (_failure(chunks) or {}).get("code") == "UNSUPPORTED_REASONING_EFFORT":
            chunks = await self._stream(request)
        return _answer(chunks)

    def receive(self, message: Json) -> None:
        """Take the bridge's answer to a request. One that comes too late is dropped."""
        if (waiting := self._waiting.get(message["id"])) and not waiting.done():
            waiting.set_result(message.get("chunks", []))

    async def _stream(self, request: Json) -> list[Json]:
        number = next(self._numbers)
        self._waiting[number] = asyncio.get_running_loop().create_future()
        self._wire.send({"ask": number, "request": request, "timeoutMs": _TIMEOUT_SECONDS * 1000})
        try:
            async with asyncio.timeout(_TIMEOUT_SECONDS + _GRACE_SECONDS):
                return await self._waiting[number]
        except TimeoutError:
            return []
        finally:
            del self._waiting[number]


def _failure(chunks: Sequence[Json]) -> Json | None:
    """Return what DSH says about a failed request, or None if the model finished its reply."""
    for chunk in chunks:
        match chunk:
            case {"type": "finish", "reason": {"kind": "error" | "aborted"} as reason}:
                return dict(reason.get("failure") or {})
            case {"type": "finish"}:
                return None
    return {}


def _answer(chunks: Sequence[Json]) -> Answer:
    """Read DSH's chunks. An error's own message is left out, since it could quote the request."""
    text = "".join(chunk["text"] for chunk in chunks if chunk["type"] == "text-delta")
    usage: Json = next((each["usage"] for each in reversed(chunks) if each["type"] == "usage"), {})
    tokens = sum(usage.get(field) or 0 for field in _USAGE_FIELDS) or None
    if (failure := _failure(chunks)) is None:
        return Answer(text, tokens)
    is_limited = failure.get("status") == 429 or failure.get("code") == "RATE_LIMIT"
    retry_after = (failure.get("providerRetryAfterMs") or 0) / 1000
    return Answer(
        text, tokens, "digest_rate_limited" if is_limited else "digest_request_failed", retry_after
    )
