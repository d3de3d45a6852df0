"""Encoding a Spark data frame where it is."""

from collections.abc import Iterable, Iterator
from copy import copy
from dataclasses import replace
from typing import Any

import pyarrow as pa

from fedenc.client.encoders.target_encoder import TargetEncoder
from fedenc.client.releases.encoded import encoded_names, with_encodings
from fedenc.common.tables import spark
from fedenc.common.tables.frames import Frame
from fedenc.common.tables.headers import match_columns


def transform_spark(frame: Any, encoder: TargetEncoder) -> Any:
    """`frame` with a column `NAME_encoded` for each of a fitted encoder's. Like any in Spark, it is lazy.

    The encoder, with the bank's tallies, goes to the executors, which need this fedenc.
    """
    from pyspark.sql.types import DoubleType, StructField, StructType

    inputs = encoder.inputs
    match_columns(inputs, frame.columns)
    names = encoded_names(list(encoder.get_feature_names_out()), frame.columns)
    if encoder.time_column and not encoder.clock_.date_format:
        encoder = copy(encoder)
        encoder.clock_ = replace(encoder.clock_, date_format=spark.date_format(frame, encoder.clock_.time_column))

    def encode(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for chunk in spark.chunks_of(batches):
            yield from with_encodings(chunk.table, names, encoder.encode(Frame(chunk.frame(inputs)))).to_batches()

    return frame.mapInArrow(encode, StructType([*frame.schema, *(StructField(name, DoubleType()) for name in names)]))
