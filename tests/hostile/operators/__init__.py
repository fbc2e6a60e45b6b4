"""For every operator: how to draw a valid call, and how to judge any call without our code."""

from . import (
    attention,
    edges,
    group_softmax,
    grouping,
    packed_softmax,
    padding,
    reduce,
    repeat,
    sampling,
    scores,
)

OPERATORS = [
    operator
    for family in (
        grouping,
        group_softmax,
        attention,
        edges,
        packed_softmax,
        padding,
        reduce,
        repeat,
        sampling,
        scores,
    )
    for operator in family.OPERATORS
]
