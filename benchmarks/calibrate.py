"""Fit the forecast's constants on the learning curves of every family."""

from dataclasses import asdict

from benchmarks.quality.curves import all_records, calibration
from transfer_risk.core.storage import write_json
from transfer_risk.forecast.calibration import CALIBRATION, SHIPPED

if __name__ == "__main__":
    fits = calibration(all_records())
    write_json(SHIPPED, CALIBRATION.stamp({name: asdict(one) for name, one in fits.items()}))
