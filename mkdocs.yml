site_name: ascend-ragged
site_dir: build/site
use_directory_urls: false # So that the site can be read from the disk.
theme: readthedocs
hooks: [docs/hooks.py]
exclude_docs: |
  hooks.py
  __pycache__/

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [python]
          options:
            docstring_options: { returns_multiple_items: false }
            docstring_section_style: list
            filters: ["!^_"]
            heading_level: 3
            line_length: 90
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_overloads: false
            show_root_full_path: false
            show_root_heading: true
            show_signature_annotations: true
            show_source: false

nav:
  - Home: index.md
  - install.md
  - Tutorials:
      - tutorial-pyg.md
      - tutorial-huawei.md
      - tutorial-tokens.md
  - Operators:
      - operators.md
      - pyg.md
      - attention.md
      - trajectory-models.md
      - graph.md
      - reductions.md
      - edges.md
      - packed.md
      - sampling.md
      - scoring.md
  - Look-up:
      - reference.md
      - migration.md
      - limits.md
      - figures.md
      - glossary.md
      - changelog.md
  - Development:
      - contributing.md
      - architecture.md
      - adding-an-operator.md
      - graph-kernels.md
      - packed-kernels.md
      - sampling-kernels.md
      - verification.md
      - npu-model.md
      - benchmarks.md
