"""The routes."""

from typing import Any

from fastapi import HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, RedirectResponse
from fastapi_offline import FastAPIOffline
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from caserec import __version__
from caserec.errors import CaserecError
from caserec.server.batching import Batcher
from caserec.server.messages import MAX_BODY_BYTES, Answer, Health, Query, Refusal
from caserec.server.metrics import Measured, new_registry
from caserec.server.watcher import Loaded, Watcher
from caserec.serving.times import format_time

_LISTED_FAULTS = 5
_NO_MODEL: dict[int | str, dict[str, Any]] = {503: {"model": Refusal, "description": "No champion yet"}}


def create_app(watcher: Watcher) -> ASGIApp:
    app = FastAPIOffline(
        title="caserec",
        version=__version__,
        description=f"Next-click recommendations. A body may hold {MAX_BODY_BYTES:,} bytes.",
        redoc_url=None,
        max_body_size=MAX_BODY_BYTES,
        swagger_ui_parameters={"validatorUrl": None},
        exception_handlers={RequestValidationError: _name_the_fields, CaserecError: _refuse},
    )
    metrics, batcher = new_registry(watcher), Batcher()

    def loaded() -> Loaded:
        if watcher.loaded is None:
            raise HTTPException(503, watcher.problem)
        return watcher.loaded

    @app.post("/recommend", response_model=Answer, responses=_NO_MODEL | {422: {"model": Refusal}})
    async def recommend(query: Query) -> dict[str, Any]:
        """The top k items for one history."""
        model = loaded()
        items = await batcher.answer(model.predictor, query)
        return {"user_id": query.user_id, "version": model.version, "items": items}

    @app.get("/health", responses=_NO_MODEL)
    async def health() -> Health:
        """200 while there is a model to serve, even if MLflow is down."""
        model = loaded()
        return Health(
            model=watcher.settings.registry.model,
            version=model.version,
            trends_until=None if model.trends_until is None else format_time(model.trends_until),
            problem=watcher.problem,
        )

    @app.get("/metrics", response_class=Response)
    async def prometheus() -> Response:
        """Prometheus metrics."""
        return Response(generate_latest(metrics), media_type=CONTENT_TYPE_LATEST)

    @app.get("/", include_in_schema=False)
    async def home() -> Response:
        return RedirectResponse("docs")

    return Measured(_naming_the_body_limit(app), "/recommend", metrics)


def _naming_the_body_limit(app: ASGIApp) -> ASGIApp:
    """Starlette's own 413 is plain text with no figure in it, and no handler can replace it."""
    refusal = _refusal(f"body: may hold at most {MAX_BODY_BYTES:,} bytes", 413)

    async def wrapped(scope: Scope, receive: Receive, send: Send) -> None:
        too_large = False

        async def send_unless_too_large(message: Message) -> None:
            nonlocal too_large
            too_large = too_large or message.get("status") == 413
            if not too_large:
                await send(message)

        await app(scope, receive, send_unless_too_large)
        if too_large:
            await refusal(scope, receive, send)

    return wrapped


async def _name_the_fields(request: Request, error: RequestValidationError) -> Response:
    """FastAPI's own answer repeats the input, which may be huge, or NaN and so not JSON."""
    faults = [f"{_field(fault)}: {fault['msg']}" for fault in error.errors()[:_LISTED_FAULTS]]
    if isinstance(error.body, bytes):
        faults = ["body: send JSON, with the header Content-Type: application/json"]
    return _refusal("; ".join(faults))


def _field(fault: dict[str, Any]) -> str:
    path = () if fault["type"] == "json_invalid" else fault["loc"][1:]
    return "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in path)[1:] or "body"


async def _refuse(request: Request, error: CaserecError) -> Response:
    return _refusal(str(error))


def _refusal(detail: str, status: int = 422) -> Response:
    return JSONResponse({"detail": detail}, status)
