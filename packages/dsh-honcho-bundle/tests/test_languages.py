"""Search and recall across languages and typos, with and without the embedding model."""

import json

import pytest

from dsh_honcho_bundle import Config, open_memory
from dsh_honcho_sdk import ProviderSettings, fetch_model
from dsh_honcho_sdk._search.model_files import model_folder

MODEL = ProviderSettings().embedding_model
fetch_model(MODEL)  # Before a test moves the cache folder.

GERMAN = [
    "Die Migration der Datenbank läuft etwas länger als geplant.",
    "Wir speichern die Rechnungen in Postgres, nicht in Mongo.",
    "Der Cache wird über eine Umgebungsvariable abgeschaltet.",
    "Das Deployment auf Staging erfolgt mit make ship.",
    "Die Tests brauchen einen lokalen Redis.",
    "Logs werden nach dreißig Tagen gelöscht.",
    "Webhooks werden bis zu sechs Mal wiederholt.",
    "Gib mir bei Fehlern immer die ganze Meldung aus.",
]
KOREAN = [
    "배포는 금요일에 합니다.",
    "청구서는 Postgres에 저장합니다.",
    "캐시는 환경 변수로 끕니다.",
    "감사 로그는 30일 동안 보관합니다.",
    "테스트에는 로컬 Redis가 필요합니다.",
    "웹훅은 여섯 번 재시도합니다.",
    "마이그레이션을 먼저 실행해야 합니다.",
    "타임아웃을 10초로 설정했습니다.",
]
OTHERS = [
    "Мы откатили миграцию, потому что она блокировала таблицу.",
    "Имя очереди задаётся в настройках.",
    "Las notificaciones se envían por correo cuando la cuenta está activa.",
    "Nous avons déployé l'ordonnanceur sur les serveurs de recette.",
    "As configurações não são salvas quando o disco está cheio.",
    "デプロイは金曜日に行います。よろしくお願いします。",
    "キャッシュを無効にしてください。",
    "如果退款失败，请您告诉我订单号。",
]
ENGLISH = [
    "We tried IVFFlat; it loses too much recall.",
    "Kubernetes restarts the pod when its probe fails.",
    "Workers die if the war file is missing.",
    "The contract with OpenAPI clients is frozen.",
    "PAY-4101 needs 1234567 rows.",
]


@pytest.fixture(params=["", str(model_folder(MODEL))], ids=["words", "meaning"])
async def finder(request, home):
    """`find = await finder(notes)`; `await find(query)` lists what search and what recall show."""
    config = {
        "provider": {"stateRoot": home / "state", "embeddingModel": request.param},
        "agentMemory": {"recall": "first-root-step", "recallTimeoutMs": 60_000, "brief": False},
    }
    async with open_memory(Config.model_validate(config), background=False) as memory:

        async def store(notes):
            for note in notes:
                await memory.session("past", project="p").call("memory_record", {"note": note})

            async def find(query):
                session = memory.session(f"about {query}", project="p")
                result = await session.call("memory_search", {"query": query})
                shown = json.dumps(result, ensure_ascii=False), await session.recall(query) or ""
                return [[note for note in notes if note in text] for text in shown]

            return find

        yield store


async def test_a_word_is_found_in_another_form(finder):
    notes = GERMAN + KOREAN + OTHERS + ENGLISH
    find = await finder(notes)
    for query, part in {
        "миграции": "миграцию",
        "имя": "Имя",
        "Migrationen": "Migration der",
        "Wo ist die Rechnung?": "Rechnungen",
        "notificación": "notificaciones",
        "cuenta": "cuenta",
        "déployer ordonnanceur": "déployé",
        "configuração": "configurações",
        "배포를 언제 하나요?": "배포는",
        "감사 로그": "감사 로그",
        "キャッシュについて教えてください": "キャッシュ",
        "Umgebungsvariable": "Umgebungsvariable",
        "why do workers die?": "Workers die",
        "war": "war file",
        "did we try ivflat?": "IVFFlat",
        "ivfflta": "IVFFlat",
        "kubernets": "Kubernetes",
        "kubirnetes": "Kubernetes",
        "мигарцию": "миграцию",
    }.items():
        (wanted,) = (note for note in notes if part in note)
        searched, recalled = await find(query)
        assert wanted in searched, query
        assert wanted in recalled, query


@pytest.mark.parametrize(
    ("notes", "queries"),
    [
        (GERMAN, ["Erzähl mir etwas über Pinguine.", "Wie ist das Wetter?", "Pinguine füttern"]),
        (GERMAN, ["Vielen Dank!", "Was essen die Pinguine?"]),
        (
            KOREAN,
            ["감사합니다", "수고하셨습니다", "펭귄에 대해 알려주세요", "저는 고양이를 좋아합니다"],
        ),
        (OTHERS, ["Расскажи мне, что она знает о пингвинах", "Спасибо", "muchas gracias"]),
        (OTHERS, ["¿Qué comen los pingüinos por la noche?", "Parle-moi de la vie des manchots"]),
        (
            OTHERS,
            ["ありがとうございます", "ペンギンについて教えてください", "请您告诉我企鹅吃什么"],
        ),
    ],
    ids=["German", "short German", "Korean", "Russian", "Romance", "Japanese and Chinese"],
)
async def test_function_words_and_courtesies_find_nothing(finder, notes, queries):
    find = await finder(notes)
    for query in queries:
        assert await find(query) == [[], []], query


@pytest.mark.parametrize("finder", [""], ids=["words"], indirect=True)
async def test_a_real_word_or_a_number_is_not_taken_for_a_typo(finder):
    find = await finder(ENGLISH)
    for query in ("contrast", "contact", "openai", "4100", "1234568", "PAY4100", "prone"):
        assert await find(query) == [[], []], query
