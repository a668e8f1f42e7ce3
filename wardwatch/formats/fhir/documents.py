"""A resource or a bundle as a flat list of items, with references that can be followed."""

import re
from dataclasses import dataclass, field
from typing import Any, TypeVar

import msgspec

from wardwatch.formats.events import Refused, fingerprint
from wardwatch.formats.fhir.resources import MAX_ENTRIES, Bundle, Group, Reference, Resource

MAX_DEPTH = 4  # of bundles in bundles

_Shape = TypeVar("_Shape")
_LITERAL = re.compile(r"(?:^|/)([A-Z][A-Za-z]+)/([^/?#]{1,200})(?:/_history/[^/]+)?$")


@dataclass(eq=False)
class Item:
    raw: bytes
    entry: int  # the place of its entry in the outermost bundle
    kind: str = ""  # the resource type
    id: str = ""  # its own or, if it has none, one that follows from its content
    updated: str = ""
    replaces: bool = False  # it was PUT, so it stands in the place of any with its id
    container: "Item | None" = None
    group: "Item | None" = None  # the report or panel that lists it
    refused: Refused | None = None
    contained: dict[str, "Item"] = field(default_factory=dict)
    _views: dict[type, Any] = field(default_factory=dict)

    def read(self, shape: type[_Shape]) -> _Shape:
        if shape not in self._views:
            self._views[shape] = decode(self.raw, shape)
        view: _Shape = self._views[shape]
        return view


class Document:
    def __init__(self, body: bytes, put_as: str | None = None) -> None:
        """Raises `Refused` if the body is no resource. A bad entry costs only its own item."""
        self.items: list[Item] = []
        self._by_url: dict[str, Item] = {}
        self.kind = decode(body, Resource).resource_type
        self.bundle = decode(body, Bundle) if self.kind == "Bundle" else None
        if self.bundle is None:
            self._add(Item(body, 0, id=put_as or "", replaces=put_as is not None), "", 0)
        else:
            self._add_entries(self.bundle, None, 1)
        for item in self.items:
            self._claim_members(item)

    def follow(self, reference: Reference, origin: Item) -> Item | None:
        url = reference.reference
        if url.startswith("#"):
            return (origin.container or origin).contained.get(url[1:])
        literal = literal_target(url)
        return self._by_url.get(url) or (self._by_url.get("/".join(literal)) if literal else None)

    def _add_entries(self, bundle: Bundle, outer: int | None, depth: int) -> None:
        entries = list(enumerate(bundle.entry))
        for place, entry in reversed(entries) if bundle.type == "history" else entries:
            item = Item(bytes(entry.resource), place if outer is None else outer)
            method = entry.request.method if entry.request else "POST"
            if method not in ("POST", "PUT"):
                reason = "only POST and PUT are taken; withdraw a result as entered-in-error"
                item.refused = Refused("unsupported_event", reason, "request.method")
            elif not item.raw:
                item.refused = Refused("malformed", "the entry has no resource", "resource")
            elif entry.request and method == "PUT" and (to := literal_target(entry.request.url)):
                item.id, item.replaces = to[1], True
            self._add(item, entry.full_url, depth)

    def _add(self, item: Item, url: str, depth: int) -> None:
        if len(self.items) >= MAX_ENTRIES:
            raise Refused("too_large", f"a bundle may hold at most {MAX_ENTRIES:,} resources")
        self.items.append(item)
        if item.refused is not None:
            return
        try:
            resource = item.read(Resource)
            item.kind = resource.resource_type
            if resource.meta is not None:
                item.updated = resource.meta.last_updated
            if item.id and resource.id not in (None, item.id):
                raise Refused("malformed", "the resource's id is not the one in the URL", "id")
            if resource.modifier_extension:
                reason = "a modifier extension may change the meaning, so it cannot be passed over"
                raise Refused("malformed", reason, "modifierExtension")
            if depth >= MAX_DEPTH and (item.kind == "Bundle" or resource.contained):
                raise Refused("too_large", f"resources may be nested at most {MAX_DEPTH} deep")
            if item.kind == "Bundle":
                self._add_entries(item.read(Bundle), item.entry, depth + 1)
        except Refused as refused:
            item.refused = refused
            return
        if item.container is not None:  # its id means nothing outside its container
            item.container.contained[resource.id or ""] = item
            item.id = fingerprint(item.container.id, resource.id or item.raw)
        else:
            item.id = item.id or resource.id or fingerprint(url or item.raw)
            self._by_url[f"{item.kind}/{item.id}"] = item
        if url:
            self._by_url[url] = item
        for raw in resource.contained:
            self._add(Item(bytes(raw), item.entry, container=item), "", depth + 1)

    def _claim_members(self, item: Item) -> None:
        if item.refused is None and item.kind in ("DiagnosticReport", "Observation"):
            try:
                group = item.read(Group)
            except Refused as refused:
                item.refused = refused
                return
            for reference in (*group.result, *group.has_member):
                if member := self.follow(reference, item):
                    member.group = member.group or item


def literal_target(url: str) -> tuple[str, str] | None:
    """
    >>> literal_target("https://example.org/fhir/Patient/7/_history/2")
    ('Patient', '7')
    """
    match = _LITERAL.search(url[-300:]) if "?" not in url else None
    return (match[1], match[2]) if match else None


def decode(raw: bytes, shape: type[_Shape]) -> _Shape:
    try:
        return msgspec.json.decode(raw, type=shape, strict=False)
    except (msgspec.DecodeError, UnicodeError) as error:
        path = re.search(r"at `\$\.(.+)`$", str(error))
        raise Refused("malformed", f"not FHIR R4 JSON: {error}", path and path[1][:200]) from None
    except RecursionError:
        raise Refused("too_large", "the JSON is nested too deeply") from None
