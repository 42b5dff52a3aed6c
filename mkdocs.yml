site_name: jaxcompat
site_dir: build/site
hooks: [matrix/manual.py]
theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_options: { warn_missing_types: false }
            separate_signature: true
            show_if_no_docstring: true
            show_root_heading: true
            show_signature_annotations: true
            show_source: false
            merge_init_into_class: true
            filters: ["!^_", "^__call__$", "^__init__$"]
            inherited_members: [value, name]
markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: { permalink: true, toc_depth: 3 }
validation:
  anchors: warn
  omitted_files: warn
  unrecognized_links: warn
nav:
  - index.md
  - tutorial.md
  - How to: [upgrade-jax.md, test-every-release.md, reproduce-a-result.md, find-retraces.md]
  - Build a framework: [state.md, transforms.md, migrating.md, performance.md]
  - Maintain a library: [porting.md, adapters.md, spellings.md, differences.md, check.md, testing.md]
  - legacy.md
  - Reference:
      - reference/jaxcompat.md
      - reference/core.md
      - reference/ir.md
      - reference/rules.md
      - reference/sharding.md
      - reference/util.md
      - reference/legacy.md
  - Project: [support.md, stability.md, internals.md, contributing.md]
