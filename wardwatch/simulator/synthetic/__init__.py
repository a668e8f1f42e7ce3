"""Made-up patients, for the demo, for load and for tests. They say nothing of accuracy."""

from wardwatch.simulator.synthetic.courses import COURSES
from wardwatch.simulator.synthetic.histories import synthetic_histories, synthetic_history
from wardwatch.simulator.synthetic.ward import SyntheticWard

__all__ = ["COURSES", "SyntheticWard", "synthetic_histories", "synthetic_history"]
