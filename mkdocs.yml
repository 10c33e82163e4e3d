site_name: pcloud
use_directory_urls: false  # so that the pages also open from disk
hooks: [docs/hooks.py]

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.footer, navigation.sections]

validation:
  anchors: warn
  omitted_files: warn
  unrecognized_links: warn

not_in_nav: |
  /datasets/
  /pcloud/

markdown_extensions:
  - pymdownx.superfences
  - toc: {permalink: true, toc_depth: 3}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_options: {warn_missing_types: false}
            docstring_section_style: list
            extensions: [docs/field_comments.py]
            heading_level: 2
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_root_heading: true
            show_signature_annotations: true
            show_source: false

nav:
  - Home: README.md
  - Install: docs/install.md
  - Tutorials:
      - docs/tutorials/scan.md
      - docs/tutorials/survey.md
      - docs/tutorials/robot.md
  - Label points:
      - docs/models.md
      - docs/predicting.md
      - docs/shapes.md
      - docs/surveys.md
      - docs/scenes.md
      - docs/files.md
  - Predict and plan motion:
      - docs/dynamics.md
      - docs/visual.md
      - docs/planning.md
      - docs/robot-logs.md
      - docs/rgbd.md
      - docs/simulate.md
  - Train:
      - docs/own-data.md
      - docs/training.md
      - docs/evaluation.md
      - docs/hardware.md
  - Research:
      - docs/layers.md
      - docs/which-layer.md
      - docs/graphs.md
      - docs/attention.md
      - docs/results.md
      - docs/graph-results.md
  - Reference:
      - docs/commands.md
      - docs/json.md
      - docs/api/pcloud.md
      - docs/api/models.md
      - docs/api/robots.md
      - docs/api/layers.md
      - docs/api/core.md
  - Build on it:
      - docs/ecosystem.md
      - docs/extending.md
      - docs/architecture.md
      - docs/development.md
