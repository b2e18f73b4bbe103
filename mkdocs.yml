site_name: trackkit
theme: readthedocs
validation:
  anchors: warn
  omitted_files: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            show_root_heading: true
            show_source: false
            docstring_options:
              warnings: false
nav:
  - index.md
  - Guides:
      - command-line.md
      - detectors.md
      - study.md
      - studio.md
      - multicam.md
      - calibrating-a-rig.md
      - streams.md
      - detecting-less.md
      - tracking.md
      - migrating.md
      - evaluation.md
      - refining.md
      - composing.md
      - ablation.md
  - Reference:
      - adaptive.md
      - recipes.md
      - mvtrack.md
      - appearance.md
      - shapes.md
      - cameras.md
      - counting.md
      - formats.md
      - benchmarks.md
      - architecture.md
      - api.md
