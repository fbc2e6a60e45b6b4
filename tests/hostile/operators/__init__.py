"""For every operator: how to draw a valid call, and how to judge any call without our code."""

from . import edges, group_softmax, packed_softmax, padding, repeat, sampling

OPERATORS = [
    operator
    for family in (group_softmax, edges, packed_softmax, padding, repeat, sampling)
    for operator in family.OPERATORS
]
