"""What each part of the tree may know of the others."""

import re

import pytest

from ascend_ragged.check import FAMILIES
from support.processes import ROOT

INCLUDE = r'#\s*include\s*[<"]'
IMPORT = r"^\s*(from|import)\s+"
# The shipped layers that have a folder for each family come first.
LAYERS = [
    "python/ascend_ragged",
    "csrc/cpu",
    "csrc/npu",
    "kernels",
    "python/ascend_ragged/check",
    "tests/ops",
    "tests/hostile/operators",
    "benchmarks/cpu",
    "benchmarks/npu",
]
SOURCE_SUFFIXES = (".py", ".h", ".cpp")

# Name: (files, what no line of them may match)
RULES = {
    "kernels_know_no_torch": ("kernels/**/*", INCLUDE + r"(ATen|c10|torch|pybind11|csrc)"),
    "kernels_have_no_branch_for_the_model": (
        "kernels/**/*",
        r"npu_model|^\s*#\s*(if|elif).*(MODEL|CPU_DEBUG|KT_TEST|__has_include)",
    ),
    "tiling_is_standard_cpp": ("kernels/**/tiling.h", INCLUDE + r"(kernel_operator|acl)"),
    "cpu_knows_no_npu": ("csrc/cpu/**/*", INCLUDE + r"(csrc/npu|kernels|torch_npu|acl)"),
    "npu_knows_no_cpu": ("csrc/npu/**/*", INCLUDE + "csrc/cpu"),
    "guards_know_no_backend": ("csrc/guards/**/*", INCLUDE + r"(csrc/cpu|csrc/npu|kernels)"),
    "host_code_knows_no_tests": ("csrc/**/*", INCLUDE + r".*(tests/|npu_model)"),
    "includes_start_at_the_root": ("csrc/**/*", INCLUDE + r"\.\./"),
    "kernel_includes_stay_inside": ("kernels/**/*", INCLUDE + r"(\.\./\.\./|tests/)"),
    "package_knows_no_tests": ("python/**/*", IMPORT + r"(tests|npu_model|support|pytest)\b"),
    "core_knows_no_family": ("python/*/_core/*", IMPORT + r"(\.\.|ascend_ragged)"),
    "package_knows_no_vllm": ("python/**/*", IMPORT + r"vllm"),
    "examples_know_no_tests": ("examples/**/*", IMPORT + r"(tests|npu_model|support|pytest)\b"),
    "oracles_never_call_our_ops": ("tests/**/oracle.py", r"ascend_ragged|^\s*from\s+\."),
}


def matching_lines(files, pattern):
    paths = [path for path in ROOT.glob(files) if path.suffix in SOURCE_SUFFIXES]
    assert paths, f"no source file matches {files}"
    return [
        (str(path.relative_to(ROOT)), line)
        for path in paths
        for line in path.read_text().splitlines()
        if re.search(pattern, line)
    ]


@pytest.mark.parametrize("rule", RULES)
def test_rule(rule):
    assert matching_lines(*RULES[rule]) == []


def test_one_file_knows_transformers():
    found = {path for path, _ in matching_lines("python/**/*", IMPORT + r"transformers\b")}
    assert found == {"python/ascend_ragged/hf.py"}


def test_at_most_one_file_knows_torch_npu():
    assert len({path for path, _ in matching_lines("csrc/**/*", INCLUDE + "torch_npu")}) <= 1


def test_one_file_names_torchs_private_api():
    private = r"\b(torch|forward_ad)(\.\w+)*\._(?!_)[A-Za-z]|\._schema\b"
    found = {
        path for path, line in matching_lines("python/**/*", private) if "torch.ops." not in line
    }
    assert found == {"python/ascend_ragged/_core/torch_private.py"}


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("layer", LAYERS)
def test_every_layer_has_the_family(layer, family):
    # The reductions' kernel is the shared gather-and-fold.
    place = ROOT / layer / ("grouping" if (layer, family) == ("kernels", "reduce") else family)
    sources = [place.with_suffix(".py"), *place.glob("*")]
    assert any(p.is_file() and p.suffix in SOURCE_SUFFIXES and p.stat().st_size for p in sources)


@pytest.mark.parametrize("folder", [*FAMILIES, "grouping", "common", "runtime"])
def test_nothing_reaches_into_another_family(folder):
    """A family may call another's operators, which its package exports."""
    others = "|".join(family for family in FAMILIES if family != folder)
    reaching = rf"{INCLUDE}(.*/)?({others})(/|\.h)|{IMPORT}\.\.({others})\."
    layers = [layer for layer in LAYERS[:4] if (ROOT / layer / folder).is_dir()]
    assert [
        line for layer in layers for line in matching_lines(f"{layer}/{folder}/**/*", reaching)
    ] == []
