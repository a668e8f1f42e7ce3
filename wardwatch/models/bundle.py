"""A trained model on disk: ONNX and XGBoost files, a JSON manifest and a model card."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec import Struct

from wardwatch.errors import WardwatchError
from wardwatch.models.profile import Calibration

FORMAT = 1
MANIFEST, CARD = "manifest.json", "card.md"
_Settings = TypeVar("_Settings")


class Manifest(Struct, kw_only=True):
    format: int = FORMAT
    forecast: str  # as in `wardwatch train FORECAST`
    version: str
    inputs: list[str]
    training_data: dict[str, Any]
    figures: dict[str, Any] = {}
    profiles: dict[str, Calibration] = {}
    settings: dict[str, Any]  # the forecast's own parameters
    files: dict[str, str]  # SHA-256 by name


@dataclass(frozen=True)
class Bundle:
    manifest: Manifest
    files: dict[str, bytes]

    @classmethod
    def assemble(
        cls,
        forecast: str,
        inputs: list[str],
        settings: Struct,
        files: dict[str, bytes],
        training_data: dict[str, Any],
    ) -> "Bundle":
        """Its version follows from all that decides its output."""
        digests = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
        plain = msgspec.to_builtins(settings)
        manifest = Manifest(
            forecast=forecast,
            version=_version(forecast, plain, digests),
            inputs=inputs,
            training_data=training_data,
            settings=plain,
            files=digests,
        )
        return cls(manifest, files)

    @classmethod
    def read(cls, folder: Path) -> "Bundle":
        try:
            text = (folder / MANIFEST).read_bytes()
            if (found := msgspec.json.decode(text, type=_Format).format) > FORMAT:
                raise WardwatchError(f"{folder} is from a newer Wardwatch (bundle format {found})")
            manifest = msgspec.json.decode(text, type=Manifest)
            files = {name: (folder / Path(name).name).read_bytes() for name in manifest.files}
        except (msgspec.DecodeError, OSError) as error:
            raise WardwatchError(f"the model bundle in {folder} is damaged: {error}") from None
        return cls(manifest, files).verified(f"the model bundle in {folder}")

    def verified(self, called: str) -> "Bundle":
        manifest = self.manifest
        if manifest.format > FORMAT:
            raise WardwatchError(f"{called} is from a newer Wardwatch (format {manifest.format})")
        for name, digest in manifest.files.items():
            if hashlib.sha256(self.files.get(name, b"")).hexdigest() != digest:
                raise WardwatchError(f"{called} is damaged: {name} has changed")
        if manifest.version != _version(manifest.forecast, manifest.settings, manifest.files):
            raise WardwatchError(f"{called} is damaged: {MANIFEST} has changed")
        return self

    def write(self, folder: Path, card: str) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        for name, content in self.files.items():
            (folder / name).write_bytes(content)
        (folder / CARD).write_text(card, "utf-8")
        (folder / MANIFEST).write_bytes(msgspec.json.format(msgspec.json.encode(self.manifest)))

    def settings(self, shape: type[_Settings], inputs: list[str]) -> _Settings:
        """The forecast's parameters, if the bundle was trained on the inputs it would be given."""
        if inputs != self.manifest.inputs:
            raise WardwatchError(f"model {self.manifest.version} has other inputs than expected")
        return msgspec.convert(self.manifest.settings, shape)


class _Format(Struct):
    format: int


def _version(forecast: str, settings: dict[str, Any], digests: dict[str, str]) -> str:
    content = msgspec.json.encode([settings, digests], order="sorted")
    return f"{forecast}-{hashlib.sha256(content).hexdigest()[:8]}"
