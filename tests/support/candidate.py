"""A second sepsis model, made from the shipped one, to run in shadow."""

import msgspec
from msgspec.structs import replace

from wardwatch.models.bundle import Bundle
from wardwatch.models.catalogue import load_bundles
from wardwatch.models.sepsis import SepsisSettings


def candidate_bundle():
    shipped = load_bundles()["sepsis"]
    manifest = shipped.manifest
    settings = replace(msgspec.convert(manifest.settings, SepsisSettings), network_share=0.9)
    bundle = Bundle.assemble("sepsis", manifest.inputs, settings, shipped.files, {})
    default = replace(manifest.profiles["default"], model=bundle.manifest.version)
    bundle.manifest.profiles = {"default": default}
    return bundle


def offer(client, bundle):
    return client.post("/v1/models/shadow", content=msgspec.json.encode({"bundle": bundle}))


def decide(client, action, seen):
    return client.post("/v1/models/sepsis_6h/decisions", json={"action": action, "id": seen})


def sepsis_figure(client, stay):
    return client.get(f"/v1/stays/{stay}").json().get("figures", {}).get("sepsis_6h", {})
