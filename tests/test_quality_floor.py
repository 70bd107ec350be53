"""Recall on the project's tuning histories stays near what `nox -s bench` measures."""

import pytest

from dsh_honcho_sdk import ProviderSettings, fetch_model
from evaluation.bench.quality import ask_ours, score
from evaluation.histories import TUNING, coding_history

pytestmark = pytest.mark.usefixtures("one_loaded_model")


@pytest.mark.parametrize(
    ("model", "floors"),
    [
        (
            ProviderSettings().embedding_model,
            {"top 10 %": 72, "recalled %": 68, "unrelated silent %": 90},
        ),
        ("", {"top 10 %": 58, "recalled %": 48, "unrelated silent %": 84}),
    ],
    ids=["default", "no model"],
)
async def test_evidence_is_found_and_unrelated_prompts_get_nothing(tmp_path, model, floors):
    fetch_model(model)
    histories = [coding_history(name) for name in TUNING]

    figures = score(histories, await ask_ours(histories, tmp_path, embeddingModel=model))

    assert {name: figures[name] for name, floor in floors.items() if figures[name] < floor} == {}
