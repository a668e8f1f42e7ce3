"""Sepsis within six hours: boosted trees and a Mamba, averaged in log-odds."""

from collections.abc import Sequence
from types import MappingProxyType

import numpy as np
from msgspec import Struct

from wardwatch.clinical.arrays import Floats
from wardwatch.models.bundle import Bundle
from wardwatch.models.engines import Network, Trees
from wardwatch.models.features import EARLIER_COURSE, Scaler, ownership, sources_of
from wardwatch.models.forecaster import Attribution, Forecaster
from wardwatch.models.frame import Frame
from wardwatch.models.kalman import Kalman
from wardwatch.models.profile import Calibration
from wardwatch.models.sepsis_inputs import FEATURES, HOURLY_FEATURES, SepsisInputs

TREES, NETWORK = "trees.ubj", "mamba.onnx"
_SOURCES = sources_of(FEATURES)
_OWNERSHIP = ownership(FEATURES, _SOURCES)
_NETWORK_GROUPS = _OWNERSHIP[: len(HOURLY_FEATURES)].T > 0


class SepsisSettings(Struct):
    kalman: Kalman
    scaler: Scaler
    network_share: float
    network_baseline: float  # its mean output on the tuning stays


class Sepsis(Forecaster):
    """Its memory: that of its inputs, the Mamba's state, and the Mamba's latest output."""

    name = "sepsis_6h"
    title = "Sepsis risk"
    alert_kind = "sepsis"
    needs = ("heart_rate", "resp_rate", "spo2", "temperature", "sbp", "map")
    needs_at_least = 3
    landmarks = MappingProxyType({"sepsis_landmark": (6, 12, 18, 24)})

    def __init__(self, bundle: Bundle, calibration: Calibration) -> None:
        self.version, self.calibration = bundle.manifest.version, calibration
        self._settings = bundle.settings(SepsisSettings, [feature.name for feature in FEATURES])
        self._inputs = SepsisInputs(self._settings.kalman)
        self._trees, self._network = Trees(bundle.files[TREES]), Network(bundle.files[NETWORK])
        self._of_inputs = slice(len(self._inputs.first_memory))
        self._of_network = slice(self._of_inputs.stop, -1)
        blank = np.zeros(self._network.state_size + 1, np.float32)
        self.first_memory = np.concatenate([self._inputs.first_memory, blank])

    def remember(self, frame: Frame, memory: Floats) -> Floats:
        own, inputs = self._advance_inputs(frame, memory[:, self._of_inputs])
        outputs, state = self._network.step(inputs, memory[:, self._of_network])
        return np.hstack([own, state, outputs[:, :1]])

    def predict(self, frame: Frame, memory: Floats) -> Floats:
        trees = self._trees(self._inputs.features(frame, memory[:, self._of_inputs]))
        share = self._settings.network_share
        return (1 - share) * trees + share * memory[:, -1]

    def attribute(self, frames: Sequence[Frame], memory: Floats) -> Attribution:
        own, hours = memory[:, self._of_inputs], []
        for frame in frames:
            own, inputs = self._advance_inputs(frame, own)
            hours.append(inputs)
        shap, trees_baseline = self._trees.shap(self._inputs.features(frames[-1], own))
        output, effects = self._network.occlusion(
            hours, memory[:, self._of_network], _NETWORK_GROUPS
        )
        share, network_baseline = self._settings.network_share, self._settings.network_baseline
        # Occlusion does not add up by itself, nor reach back beyond the frames.
        rest = output - network_baseline - effects.sum(axis=1)
        weights = (1 - share) * shap @ _OWNERSHIP + share * effects
        return Attribution(
            inputs=(*_SOURCES, EARLIER_COURSE),
            weights=np.column_stack([weights, share * rest]),
            baseline=(1 - share) * trees_baseline + share * network_baseline,
        )

    def estimates(self, memory: Floats) -> Floats:
        return self._inputs.estimates(memory[:, self._of_inputs])

    def _advance_inputs(self, frame: Frame, own: Floats) -> tuple[Floats, Floats]:
        own = self._inputs.remember(frame, own)
        return own, self._settings.scaler(self._inputs.hourly_features(frame, own))
