"""The protocol between the bridge and the worker: one JSON object a line.

A request has an `id`, an `op`, and the fields below. Its reply has the same `id`, and either a
`result` or an `error` to show. `header` is DSH's session header and `folder` its current folder.

    prepare  header, folder                     null: a session was created or resumed
    capture  header, folder, events             null, once the turn is stored or ruled out
    recall   header, folder, messages, surface  a message for the model, or null
    call     header, folder, messages,          the tool's value
             name, arguments
    command  header, folder, input, surface,    the result of /memory: `kind` and `text`
             history, saved
    cancel                                      null: stops the request with this `id`

`messages` are the user messages of the running turn. A turn that ended at the output limit gets its
reply only when the next turn of its session has come, or the input has ended. A line has no limit
on its length: DSH already holds the same text in memory, and admission bounds what is stored.

Each of these requests also has `commands` and `since`. `commands` lists the /memory commands in the
session's log (for a subagent, in its root session's log), and `since` is the time at which the turn
began. The bridge also sends a capture without events for each command, so that commands and turns
stay in order if they are resent. `history` holds the session's turn starts and user messages, and
`saved` tells whether DSH has written its log to disk. A `call` or `command` request may already
have taken effect, so it is never resent.

The worker asks DSH's model for a digest with `{"ask": number, "request", "timeoutMs"}`, where
`request` holds the options of `llm.stream`. The bridge returns what that yields as
`{"id": number, "op": "answer", "chunks"}`, which gets no reply.

Once it has started, the worker keeps writing `{"alive": seconds}`: if that long passes before the
next such line, it is hung. A worker that cannot start writes `{"fatal": cause}` and exits.
"""

import json
import re
from contextlib import suppress
from typing import BinaryIO

from dsh_honcho import Json

_LEADING_ID = re.compile(rb'\{"id": ?(\d{1,16})')


class Wire:
    """The worker's end of the pipes."""

    def __init__(self, incoming: BinaryIO, outgoing: BinaryIO) -> None:
        self._incoming = incoming
        self._outgoing = outgoing

    def receive(self) -> Json | None:
        """Wait for a request, or return None at end of input. A malformed one has no `op`."""
        line = self._incoming.readline()
        if not line.endswith(b"\n"):
            return None
        with suppress(ValueError, RecursionError):
            # JavaScript can send lone surrogates, which orjson would refuse.
            request = json.loads(line)
            if isinstance(request, dict) and isinstance(request.get("id"), int):
                return request
        leading = _LEADING_ID.match(line)
        return {"id": int(leading[1]) if leading else None}

    def send(self, message: Json) -> None:
        """Write `message`. If DSH has exited, drop it, so that pending work can still finish."""
        with suppress(OSError):
            self._outgoing.write(json.dumps(message).encode("ascii") + b"\n")
            self._outgoing.flush()
