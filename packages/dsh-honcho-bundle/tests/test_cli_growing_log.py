"""Importing a log again after a turn that was cut off in it has been continued."""

import json

import pytest


def turn(prompt, reply, end):
    said = {"id": prompt, "content": [{"type": "text", "text": prompt}], "source": {"kind": "user"}}
    message = {"content": [{"type": "text", "text": reply}]}
    return [
        {"type": "turn/start", "data": {}},
        {"type": "user/message", "time": 1_700_000_000_000 + len(prompt), "data": said},
        {"type": "assistant/message", "data": {"message": message}},
        {"type": "turn/end", "data": {"reason": {"kind": end}}},
    ]


CUT_OFF = turn("Use ClickHouse.", "One", "max-tokens")
CONTINUED = turn("continue", "Finished.", "completed")


@pytest.mark.parametrize("forgotten", [False, True])
def test_the_cut_off_turn_is_not_stored_again(cli, home, forgotten):
    log = home / "session.jsonl"

    def import_log(rows):
        header = {"type": "session", "version": 4, "id": "s", "cwd": str(home / "project")}
        log.write_text("".join(json.dumps(row) + "\n" for row in [header, *rows]), "utf-8")
        cli("import", log)
        return {row["text"]: row["source_id"] for row in cli.inline.json("list")}

    first = import_log(CUT_OFF)
    assert first.keys() == {"Use ClickHouse.", "One"}
    if forgotten:
        cli.inline("forget", first["One"], "--yes")
    kept = set() if forgotten else first.keys()
    assert import_log(CUT_OFF + CONTINUED).keys() == {*kept, "continue", "Finished."}
