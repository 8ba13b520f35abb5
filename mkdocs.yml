site_name: likely
site_description: Machine learning where every prediction is a calibrated distribution and no model needs tuning
site_dir: dist/manual
use_directory_urls: false  # so that the built pages also open straight from disk

theme:
  name: readthedocs
  highlightjs: false  # it would load from another site; Pygments colours the code instead
extra_css: [manual.css]

hooks: [scripts/manual_hooks.py]
watch: [src, examples]

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_section_style: list
            docstring_options: {warnings: false}  # a docstring may leave out a parameter's type
            heading_level: 2
            inherited_members: true
            merge_init_into_class: true
            show_bases: false
            show_if_no_docstring: true
            show_root_full_path: false
            show_root_heading: true
            show_source: false

markdown_extensions:
  - tables
  - pymdownx.highlight: {noclasses: true}
  - pymdownx.superfences
  - toc: {permalink: true, toc_depth: 2}

not_in_nav: reference/api/*

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - Start:
      - Overview: index.md
      - Tutorial: tutorial.md
      - Coming from scikit-learn: from-scikit-learn.md
      - Gallery: gallery.md
  - Predicting a column:
      - The main job: main-job.md
      - fit, predict and evaluate: commands.md
      - Reading tables: tables.md
      - Can it be trusted?: trust.md
      - Distributions and decisions: distributions.md
      - Plots: plots.md
  - Other jobs:
      - A first look at a table: exploring.md
      - Clusters: mixtures.md
      - Components and topics: factors.md
      - Graphs: graphs.md
      - Similar rows: neighbors.md
      - Filling in blanks: imputing.md
      - Recommending: recommending.md
      - Baskets: baskets.md
      - Images: images.md
  - Models:
      - Complexity and approximations: complexity.md
      - Linear models: linear.md
      - Bases: bases.md
      - Naive Bayes: naive-bayes.md
      - Several labels a row: multilabel.md
      - Trees: trees.md
      - Gaussian processes: gaussian-processes.md
      - Support vector machines: svm.md
      - Neural networks: neural.md
  - Large data:
      - Tables larger than memory: large-tables.md
      - Streams: streams.md
      - Dask: dask.md
  - Reference:
      - Commands: reference/commands.md
      - Python API: reference/api.md
      - The model file: model-file.md
      - Limits: limits.md
      - Benchmarks: benchmarks.md
