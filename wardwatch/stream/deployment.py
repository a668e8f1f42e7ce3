"""What an admin has changed about the running models, and the forecasters that follow from it.

It is kept among the shared values, bundles included, so that every worker finds it.
"""

import asyncio
import copy
import logging
from collections.abc import Callable, Sequence
from datetime import datetime
from itertools import count, takewhile

import msgspec
from msgspec import Struct

from wardwatch.errors import WardwatchError
from wardwatch.models.bundle import Bundle
from wardwatch.models.forecaster import Forecaster
from wardwatch.models.profile import Calibration
from wardwatch.stream.runtime import Shared

FORMAT = 1
SPACE, KEY = "models", "deployment"
_PIECE = 256 << 10  # bytes; a broker refuses large records

logger = logging.getLogger(__name__)


class Slot(Struct):
    """One forecast. A calibration names its model, so it says all that runs."""

    configured: Calibration  # the slot lapses once the settings give another model or profile
    active: Calibration
    shadow: Calibration | None = None
    earlier: list[Calibration] = []  # to roll back to, the last first


class Change(Struct):
    time: datetime
    actor: str
    forecast: str
    action: str
    detail: str


class _Versioned(Struct):
    format: int = FORMAT


class Deployment(_Versioned):
    slots: dict[str, Slot] = {}  # by the forecast's name
    changes: list[Change] = []

    @classmethod
    def read(cls, shared: Shared) -> "Deployment":
        stored = shared.get(SPACE, KEY) or b"{}"
        if (found := msgspec.json.decode(stored, type=_Versioned).format) > FORMAT:
            raise WardwatchError(f"the models were deployed by a newer Wardwatch (format {found})")
        return msgspec.json.decode(stored, type=cls)

    def slot(self, configured: Forecaster) -> Slot:
        slot = self.slots.get(configured.name)
        if slot and slot.configured == configured.calibration:
            return slot
        return Slot(configured.calibration, configured.calibration)


def pieces(bundle: Bundle) -> dict[str, bytes | None]:
    """The shared values that hold a bundle."""
    whole = msgspec.msgpack.encode(bundle)
    return {
        f"{bundle.manifest.version}/{number}": whole[start : start + _PIECE]
        for number, start in enumerate(range(0, len(whole), _PIECE))
    }


def build(bundle: Bundle, calibration: Calibration) -> Forecaster:
    from wardwatch.models.catalogue import FORECASTS  # a server on Kafka seldom needs the engines

    if bundle.manifest.forecast not in FORECASTS:
        raise WardwatchError(f"{bundle.manifest.forecast!r} is not a forecast of this Wardwatch")
    return FORECASTS[bundle.manifest.forecast](bundle, calibration)


class Lineup:
    """The configured forecasters as deployed: those in use, then those in shadow."""

    def __init__(self, configured: Sequence[Forecaster], shared: Shared) -> None:
        self.configured, self._shared = configured, shared
        self._followed: bytes | None = None

    def load(self) -> list[Forecaster]:
        self._followed = self._shared.get(SPACE, KEY)
        deployment, active, shadows = Deployment.read(self._shared), [], []
        for configured in self.configured:
            slot = deployment.slot(configured)
            if slot is not deployment.slots.get(configured.name, slot):
                logger.warning("%s runs as configured: its settings have changed", configured.name)
            active.append(self._forecaster(configured, slot.active))
            if slot.shadow:
                shadows.append(self._forecaster(configured, slot.shadow).in_shadow())
        return active + shadows

    async def changed(self, on_fault: Callable[[str], None]) -> list[Forecaster]:
        """Wait for a new deployment. One that cannot be loaded leaves the last one running."""
        while True:
            await asyncio.sleep(1)
            try:
                if self._shared.get(SPACE, KEY) != self._followed:
                    return await asyncio.to_thread(self.load)
            except Exception as error:
                self._followed = b""  # so that it is tried, and reported, again
                on_fault(f"the deployed models cannot be loaded ({type(error).__name__})")

    def _forecaster(self, configured: Forecaster, calibration: Calibration) -> Forecaster:
        if calibration.model == configured.version:
            forecaster = copy.copy(configured)
            forecaster.calibration = calibration
            return forecaster
        stored = (self._shared.get(SPACE, f"{calibration.model}/{number}") for number in count())
        whole = b"".join(filter(None, takewhile(bool, stored)))
        try:
            bundle = msgspec.msgpack.decode(whole, type=Bundle)
        except msgspec.DecodeError:
            raise WardwatchError(f"the stored model {calibration.model} is damaged") from None
        return build(bundle.verified(f"the stored model {calibration.model}"), calibration)
