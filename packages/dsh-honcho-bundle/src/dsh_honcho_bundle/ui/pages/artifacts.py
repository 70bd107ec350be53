"""A project's artifacts, and the verification of their bytes."""

from datetime import datetime

from starlette.responses import Response

from dsh_honcho import Json
from dsh_honcho_bundle.ui.visit import Visit, route

_PAGE_SIZE = 25


async def list_artifacts(visit: Visit) -> Response:
    artifacts, start = visit.viewer.memory.artifacts, (visit.page - 1) * _PAGE_SIZE
    cards = await artifacts.list(visit.project) if artifacts else []
    report = visit.viewer.artifact_reports.get(visit.project)
    shown = [
        (card, datetime.fromisoformat(card["created_at"]), _state(card, report))
        for card in cards[start : start + _PAGE_SIZE]
    ]
    return visit.render(
        "artifacts.html", cards=shown, report=report, has_more=len(cards) > start + _PAGE_SIZE
    )


async def verify(visit: Visit) -> Response:
    if artifacts := visit.viewer.memory.artifacts:
        visit.viewer.artifact_reports[visit.project] = await artifacts.verify(visit.project)
    return visit.redirect("artifacts")


def _state(card: Json, report: Json | None) -> str:
    if report and card["experiment_id"] in report["damaged"]:
        return "damaged"
    return "stored" if card["local_available"] else "missing"


ROUTES = [
    route("GET", "/projects/{project}/artifacts", list_artifacts),
    route("POST", "/projects/{project}/artifacts", verify),
]
