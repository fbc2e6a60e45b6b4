torch_version: str
simd_levels: list[str]
chip: str  # Empty in a build without NPU kernels, as is cann_version.
cann_version: str
