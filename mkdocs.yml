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
  - command-line.md
  - evaluation.md
  - detectors.md
  - detecting-less.md
  - streams.md
  - study.md
  - counting.md
  - tracking.md
  - adaptive.md
  - appearance.md
  - shapes.md
  - refining.md
  - cameras.md
  - multicam.md
  - calibrating-a-rig.md
  - mvtrack.md
  - recipes.md
  - composing.md
  - migrating.md
  - formats.md
  - benchmarks.md
  - architecture.md
  - api.md
