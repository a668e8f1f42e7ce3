"""An admin's changes to a forecast. Each takes its slot, and gives the new one and what it did."""

import numpy as np
from msgspec.structs import replace

from wardwatch.errors import WardwatchError
from wardwatch.models.bundle import Bundle
from wardwatch.models.forecaster import Forecaster
from wardwatch.models.frame import COLUMN, NOTHING_CARRIED, PATIENT, Frame
from wardwatch.models.profile import Calibration
from wardwatch.stream.deployment import Slot, build

STEPS_BACK = 10

Changed = tuple[Slot, str]


class Refused(WardwatchError):
    """The change makes no sense as things stand."""


def try_out(bundle: Bundle, calibration: Calibration | None) -> Forecaster:
    """The candidate, once it has shown that it loads and takes a step."""
    manifest = bundle.verified("the bundle").manifest
    calibration = calibration or manifest.profiles.get("default")
    if calibration is None or calibration.model != manifest.version:
        raise WardwatchError(f"the profile was not fitted to model {manifest.version}")
    unknown = np.full((1, len(COLUMN) + len(PATIENT)), np.nan, np.float32)
    frame = Frame.following(NOTHING_CARRIED[None], *np.hsplit(unknown, [len(COLUMN)]))
    try:
        candidate = build(bundle, calibration)
        candidate.remember(frame, candidate.first_memory[None])
    except WardwatchError:
        raise
    except Exception as error:
        raise WardwatchError(f"{manifest.version} does not run ({type(error).__name__})") from None
    return candidate


def shadow(slot: Slot, candidate: Calibration) -> Changed:
    if candidate.model == slot.active.model:
        raise Refused(f"{candidate.model} is the model in use")
    return replace(slot, shadow=candidate), f"{candidate.model} runs in shadow"


def withdraw(slot: Slot) -> Changed:
    return replace(slot, shadow=None), f"{_candidate(slot).model} no longer runs in shadow"


def promote(slot: Slot) -> Changed:
    """The displaced model goes on in shadow, so that a roll-back finds its memory whole."""
    promoted = replace(_put_in_use(slot, _candidate(slot)), shadow=slot.active)
    return promoted, f"{promoted.active.model} replaces {slot.active.model}"


def recalibrate(slot: Slot, proposed: Calibration) -> Changed:
    detail = f"risks of {slot.active.alert:.1%} now read {proposed.alert:.1%}"
    return _put_in_use(slot, proposed), detail


def roll_back(slot: Slot) -> Changed:
    if not slot.earlier:
        raise Refused("there is nothing to roll back to")
    *earlier, active = slot.earlier
    restored = replace(slot, active=active, earlier=earlier)
    if active.model == slot.active.model:
        return restored, f"{active.model} has its earlier calibration again"
    if slot.shadow and slot.shadow.model == active.model:
        restored.shadow = slot.active
    return restored, f"{active.model} replaces {slot.active.model} again"


def _put_in_use(slot: Slot, calibration: Calibration) -> Slot:
    return replace(slot, active=calibration, earlier=[*slot.earlier, slot.active][-STEPS_BACK:])


def _candidate(slot: Slot) -> Calibration:
    if slot.shadow is None:
        raise Refused("no model runs in shadow")
    return slot.shadow
