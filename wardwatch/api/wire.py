"""msgspec types as request bodies, responses and OpenAPI schemas."""

from collections.abc import Mapping
from dataclasses import dataclass
from http import HTTPStatus
from typing import Annotated, Any, TypeVar

import msgspec
from fastapi import Depends, HTTPException, Query, Request, Response
from msgspec import Struct

from wardwatch.stream.archive import Page

Body = TypeVar("Body")
SCHEMAS: dict[str, Any] = {}  # every type that `documented` has met

Wards = Annotated[list[str], Query(default_factory=list, description="Repeat it for several")]
Limit = Annotated[int, Query(ge=1, le=10_000, description="How many of the latest to give")]

_REFERENCE = "#/components/schemas/{name}"
_FAILURES = {
    400: "The request cannot be read",
    401: "The token is missing, unknown or revoked",
    403: "The token's role or wards do not allow this",
    404: "There is no such thing on the token's wards",
    408: "The body came too slowly",
    413: "The body is too large",
    422: "A parameter or field is not valid",
    429: "Too much is waiting; see `Retry-After`",
    503: "Nothing can be stored just now; see `Retry-After`",
    504: "The monitor has not answered yet",
}


class Problem(Struct):
    detail: str


def reply(content: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(msgspec.json.encode(content), status, headers, "application/json")


@dataclass
class _Paging:
    request: Request
    limit: int
    before: int | None

    def reply(self, page: Page[Any]) -> Response:
        if page.earlier is None:
            return reply(page.rows)
        url = self.request.url.include_query_params(before=page.earlier)
        return reply(page.rows, headers={"Link": f'<{url.path}?{url.query}>; rel="next"'})


async def _paging(
    request: Request,
    limit: Limit = 1000,
    before: Annotated[int | None, Query(ge=1, le=2**53, description="From a `Link` header")] = None,
) -> _Paging:
    return _Paging(request, limit, before)


Paging = Annotated[_Paging, Depends(_paging)]


async def read(request: Request, shape: type[Body]) -> Body:
    try:
        return msgspec.json.decode(await request.body(), type=shape)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise HTTPException(422, str(error)[:300]) from None


def documented(
    returns: Any,
    body: Any = None,
    status: int = 200,
    also: Mapping[int, Any] | None = None,
    public: bool = False,
) -> dict[str, Any]:
    """Arguments for a route's decorator. `also` gives the shapes of other statuses."""
    failures = tuple(_FAILURES) if body else () if public else (401, 403, 404, 422)
    shapes = {**dict.fromkeys(failures, Problem), **(also or {}), status: returns}
    responses = {
        code: {"content": _json(shape), "description": _FAILURES.get(code, HTTPStatus(code).phrase)}
        for code, shape in shapes.items()
    }
    extra = {"requestBody": {"required": True, "content": _json(body)}} if body else None
    return {
        "status_code": status,
        "response_class": Response,
        "responses": responses,
        "openapi_extra": extra,
    }


def _json(shape: Any) -> dict[str, Any]:
    (schema,), named = msgspec.json.schema_components([shape], ref_template=_REFERENCE)
    SCHEMAS.update(named)
    return {"application/json": {"schema": schema}}
