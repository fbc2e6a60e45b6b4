name: Report
description: A fault, or a run on an NPU. A run that passed helps as much as one that failed.
body:
  - type: textarea
    id: check
    attributes:
      label: Output of check
      description: >-
        Run `python -m ascend_ragged check --device npu --bench` and paste all that it prints.
        Without an NPU, leave out `--device npu`. If the install failed, paste the end of
        `pip install --verbose .` instead.
      render: text
    validations:
      required: true
  - type: textarea
    id: machine
    attributes:
      label: The machine
      description: On an NPU host, the output of `npu-smi info` and the version of CANN.
      render: text
  - type: textarea
    id: fault
    attributes:
      label: What went wrong, if anything
      description: A short program that shows it, what you expected, and what you got.
