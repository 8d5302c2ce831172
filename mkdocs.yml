site_name: fiedler
site_description: Fast, accurate spectral learning on graphs
strict: true
exclude_docs: |
  *.py
  __pycache__/

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false # the default fonts come from another host
  palette: { primary: blue grey, accent: blue }
  icon: { logo: material/graph-outline }
  features: [navigation.sections, navigation.footer, content.code.copy]

extra_css: [theme/wide.css]
extra:
  generator: false

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: { permalink: true, toc_depth: 3 }

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            extensions: [docs/theme/reference.py]
            docstring_style: numpy
            docstring_section_style: list
            docstring_options: { warn_missing_types: false, warn_unknown_params: false }
            heading_level: 3
            filters: ["!^_"]
            inherited_members: true
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_labels: false
            show_root_heading: true
            show_root_full_path: false
            show_source: false

nav:
  - Start:
      - Getting started: index.md
      - Choosing a method: choosing.md
      - Coming from scikit-learn: from-scikit-learn.md
  - Tasks:
      - Clustering: clustering.md
      - Cuts and scores: cuts.md
      - Direction: direction.md
      - Time: time.md
      - Overlap: overlap.md
      - Local clusters: local.md
      - Images: segmentation.md
      - Embeddings and drawings: embedding.md
      - Meshes and manifolds: meshes.md
      - Signals: signals.md
      - Few labels: labels.md
      - Graph convolutions: convolutions.md
      - Graphs and spectra: graphs.md
      - Pictures: pictures.md
  - Scaling out:
      - On several machines: scaling.md
      - On a GPU: gpu.md
  - Reference:
      - Mathematics and conventions: mathematics.md
      - The command: command.md
      - Files: files.md
      - Limits: limits.md
      - Benchmarks: benchmarks.md
      - API:
          - fiedler: api/fiedler.md
          - fiedler.semi_supervised: api/semi_supervised.md
          - fiedler.nn: api/nn.md
          - fiedler.signal: api/signal.md
          - fiedler.metrics: api/metrics.md
          - fiedler.generators: api/generators.md
          - fiedler.plot: api/plot.md
  - Development:
      - Architecture: architecture.md
      - Contributing: contributing.md
