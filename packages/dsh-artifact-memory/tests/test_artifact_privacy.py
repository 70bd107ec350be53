import json

import pytest

from dsh_honcho import Draft, Part


async def test_honcho_gets_the_allowlist_and_no_more(lab, desk):
    lab.provider.honcho = True
    recorded = await desk.record(
        media_type="text/csv", tags=["churn", "q3"], shape=[40, 2], columns=["region", "rate"]
    )
    assert recorded["index_state"] == "queued"
    assert lab.provider.records[0].shared.splitlines() == [
        "Experiment card: Quarterly churn by region",
        "Summary: Customers who left, for each region and quarter.",
        "Source: warehouse",
        "Source version: snapshot-7",
        "Media type: text/csv",
        "Tags: churn, q3",
        "Shape: 40, 2",
        "Columns: region, rate",
        f"Experiment id: {recorded['experiment_id']}",
    ]


@pytest.mark.parametrize(
    "text",
    [
        "Read from /srv/lake/raw",
        "In ~/data",
        r"In C:\Users\ann\out",
        "In data/out.csv",
        "saved to data/out",
        "written to scratch/final",
        "see run_2/final",
        "s3://lake/raw",
        "ls -la | wc",
        "cat orders | sort",
        "duckdb --readonly lake",
        "SELECT name FROM customers",
        "select * from orders",
        "select a, b\nfrom t",
        "select count(*) from t",
        "with t as (select 1)",
        "delete from orders",
        "df.groupby('region').sum()",
        "import pandas as pd",
        "for x in rows: total += x",
        "for row in rows: print row",
        "from orders select id",
        "MATCH (n) RETURN n",
        "SHOW TABLES",
        "acme,0.83,12",
        "region=EU and year=2026",
        "id,name\n1,Ann",
        "It hashes to " + "0f" * 32,
    ],
)
async def test_a_field_with_a_path_sql_or_code_is_withheld(lab, desk, text):
    await desk.record(title=text, summary=text, source=text, tags=["fine", text], columns=[text])
    (record,) = lab.provider.records
    assert record.shared.count("[withheld]") == 5
    assert "fine" in record.shared
    assert " ".join(text.split()) in record.text


@pytest.mark.parametrize(
    "text",
    [
        "Revenue (net) for 2026/03/01 to 2026/04/01, in EUR/USD.",
        "An A/B test on a select group of customers from Spain, where churn is high.",
        "Import duties by country: 12.5% on average; see the file(s).",
        "Load in requests/second for the train/test split, and/or a change of -5 - or more.",
        "按地区划分的季度客户流失率",
    ],
)
async def test_plain_words_are_sent(lab, desk, text):
    await desk.record(summary=text)
    assert text in lab.provider.records[0].shared


async def test_a_write_loses_paths_ids_and_digests(lab, desk):
    recorded = await desk.record()
    path, digest = lab.object_file(recorded), recorded["sha256"]
    (lab.exports / "a").mkdir()
    for name in ("out.csv", "a/b.csv", "third quarter.csv"):
        (lab.exports / name).touch()
    quotes = [
        *(path, lab.exports / "out.csv", lab.root, json.dumps(str(path))[1:-1]),
        *("~/rlm/sessions/monday/exports/a", "$HOME/artifacts/projects", "exports/out.csv"),
        *("./exports/a/b.csv", "sessions/monday/exports/a", "$RLM_SESSION_DIR/exports/a"),
        *(recorded["artifact_id"], recorded["artifact_id"][4:], digest, digest.upper()),
        *("exports/third quarter.csv", r"exports\a\b.csv", lab.card["query_fingerprint"].upper()),
    ]
    for quote in quotes:
        parts = Part("user", f"Is it {quote}?"), Part("assistant", f"Yes (`{quote}`), done.")
        receipt = await desk.memory.write(Draft(lab.scope, "monday", parts))
        texts = [record.text for record in receipt.records]
        assert texts == ["Is it [REDACTED]?", "Yes (`[REDACTED]`), done."]
        assert receipt.redacted


async def test_a_quoted_path_may_hold_spaces(lab, desk):
    text = f'Open "{lab.exports / "third quarter.csv"}" now.'
    assert desk.memory.conceal(lab.scope, text) == 'Open "[REDACTED]" now.'


async def test_a_recorded_export_is_concealed_after_its_file_is_deleted(lab, desk):
    (export := lab.exports / "lapsed.csv").write_bytes(b"1")
    await desk.record(source_path=export.name)
    export.unlink()
    assert desk.memory.conceal(lab.scope, "已写入exports/lapsed.csv中") == "已写入[REDACTED]中"


async def test_a_later_process_conceals_a_fingerprint(lab, desk):
    await desk.record()
    text = f"It is {lab.card['query_fingerprint']}."
    assert lab.build().conceal(lab.scope, text) == "It is [REDACTED]."


async def test_other_text_is_left_alone(lab, desk):
    recorded = await desk.record(source_version="0f" * 32)
    (lab.exports / "2026").mkdir()
    for name in ("a.csv", "2026/a.csv"):
        (lab.exports / name).touch()
    text = (
        "Our nightly job writes exports/invoices.csv, `./exports/x y.csv` and exports/a.csv.gz, "
        f"exports/2026/b.csv, sessions/other/exports/a.csv, {lab.rlm}.py, art_gallery..., "
        f"{lab.rlm}-old/a, src/exports/a.csv, exports/index.ts, module.exports, our exports, "
        f"{'0f' * 32} and {recorded['experiment_id']}"
    )
    assert desk.memory.conceal(lab.scope, text) == text


@pytest.mark.parametrize("purpose", ["search", "question", "prompt"])
async def test_a_query_loses_them_too(lab, desk, purpose):
    recorded = await desk.record()
    text = f"about {recorded['artifact_id']} {recorded['sha256']} {lab.exports}"
    text += f" {lab.card['query_fingerprint']}"
    await desk.search(text, purpose=purpose)
    assert [query.text.strip() for query in lab.provider.queries] == ["about"]
