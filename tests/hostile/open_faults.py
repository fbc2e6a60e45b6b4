"""Calls that are known to go wrong, and so are left out. test_found.py holds one of each."""


def meets_an_open_fault(trial, answer):
    if trial.backend.device != "npu":
        return False
    if trial.operator.name == "edge_dot":
        return answer.bad_values and trial.args[1].shape[2] == 0
    if trial.operator.name in ("fast_softmax_grad", "varlen_softmax_grad"):
        y, g, *_, scale = trial.args
        subnormal = any(((v != 0) & (v.abs().double() < 1e-38)).any() for v in (y, g))
        return 0 < abs(scale) < 1e-38 or abs(scale) > 1e38 or (subnormal and abs(scale) > 2**40)
    return False
