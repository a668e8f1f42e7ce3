"""What MIMIC's ICD codes say. They are written at discharge, so a stay's own are an outcome."""

import polars as pl

from wardwatch.simulator.mimic.tables import SUBJECT

_PNEUMONIA = r"^(9:(48[0-6]|4870|5070|9973[12])|10:(J1[2-8]|J100|J110|J690|J95851))"


def describe(stays: pl.DataFrame, admissions: pl.DataFrame, codes: pl.DataFrame) -> pl.DataFrame:
    """The stays with `pneumonia`, and with `elixhauser` and `charlson` from earlier admissions.

    Each is null where there are no codes to judge by.
    """
    code = pl.concat_str("icd_version", "icd_code", separator=":")
    own = codes.group_by("hadm_id").agg(pneumonia=code.str.contains(_PNEUMONIA).any())
    earlier = (
        stays.select(SUBJECT, "came", own="hadm_id", id="stay")
        .join(admissions.select(SUBJECT, "hadm_id", "left"), on=SUBJECT)
        .filter(pl.col("left") <= pl.col("came"), pl.col("hadm_id") != pl.col("own"))
        .join(codes, on="hadm_id")
        .select("id", code="icd_code", version="ICD-" + pl.col("icd_version"))
        .drop_nulls()
        .unique()
    )
    return stays.join(own, on="hadm_id", how="left", maintain_order="left").join(
        _comorbidity(earlier), left_on="stay", right_on="id", how="left", maintain_order="left"
    )


def _comorbidity(codes: pl.DataFrame) -> pl.DataFrame:
    scores = codes.select("id").unique()
    if codes.is_empty():
        return scores.with_columns(elixhauser=None, charlson=None)
    from pycomorb import comorbidity  # it takes a second to import, and most runs never need it

    for name, weights in (("elixhauser", "van_walraven"), ("charlson", None)):
        points = comorbidity(
            name,
            codes.with_columns(age=0),  # required, but used only for a score that is not taken
            icd_version="icd9_10",
            icd_version_col="version",
            implementation="quan",
            weights=weights,
        )
        points = points.select("id", pl.col("^.* Index$").cast(pl.Float64).alias(name))
        scores = scores.join(points, on="id", how="left")
    return scores.fill_null(0)
