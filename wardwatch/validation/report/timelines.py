"""A few single stays, drawn at random and shown without names or dates."""

import numpy as np

from wardwatch.clinical.arrays import Floats
from wardwatch.validation.evaluation.cohort import Cohort
from wardwatch.validation.evaluation.study import Assessment
from wardwatch.validation.report.chart import Axis, Chart

EACH = 2
BEFORE, AFTER = 48, 12  # hours that are shown
FEWEST_HOURS = 12  # before the moment, where there is a choice


def timelines(cohort: Cohort, found: Assessment) -> list[Chart]:
    """Hits, misses and false alarms, one of each in turn."""
    if not (matched := found.alerting) or not found.target.hourly:
        return []
    alerts = cohort.alerts.filter(kind=found.forecaster.alert_kind)["hour"].to_numpy()
    caught = np.isfinite(matched.first_alert)
    kinds = {
        "Caught": (matched.event_stay[caught], matched.onset[caught]),
        "Missed": (matched.event_stay[~caught], matched.onset[~caught]),
        "False alarm": (matched.alert_stay[matched.false], alerts[matched.false]),
    }
    chance, moments = np.random.default_rng(0), []
    for title, (stays, hours) in kinds.items():
        order = np.lexsort((chance.random(len(stays)), hours < FEWEST_HOURS))[:EACH]
        moments += [(turn, title, int(stays[i]), float(hours[i])) for turn, i in enumerate(order)]
    moments.sort(key=lambda moment: moment[0])
    return [_timeline(cohort, found, alerts, *moment[1:]) for moment in moments]


def _timeline(
    cohort: Cohort, found: Assessment, alerts: Floats, title: str, stay: int, hour: float
) -> Chart:
    forecaster, limits = found.forecaster, found.forecaster.calibration
    rows = (cohort.stay == stay) & (cohort.hour >= hour - BEFORE) & (cohort.hour <= hour + AFTER)
    hours, risks = cohort.hour[rows], cohort.values[rows, cohort.names.index(forecaster.name)]
    chart = Chart(
        title,
        Axis.around(
            "Hour of stay", hours.min(initial=max(int(hour), 0)), hours.max(initial=np.ceil(hour))
        ),
        Axis.around("Risk", 0, np.nanmax(risks, initial=1.2 * limits.alert), True),
        (340, 190),
    )
    chart.level(limits.alert, "guide", "Alert threshold")
    for onset in cohort.truths[stay][forecaster.name].onsets:
        if chart.x.low <= onset <= chart.x.high:
            chart.upright(onset, "onset", "Onset")
    chart.line(hours, risks, "own", "Risk")
    assert found.alerting
    raised = alerts[found.alerting.alert_stay == stay]
    if (raised := raised[(raised >= hours.min(initial=10**6) - 1) & (raised <= chart.x.high)]).size:
        chart.dots(raised, np.fmax(np.interp(raised, hours, risks), limits.alert), "alert", "Alert")
    return chart
