site_name: robustbench-gnn
strict: true
use_directory_urls: false  # so that the site works from a folder too
hooks: [scripts/site_files.py]
theme:
  name: material
  font: false  # It would be fetched from another host.
  features: [content.code.copy, navigation.footer]
extra_css: [docs/site.css]
markdown_extensions: [tables, pymdownx.superfences, { toc: { permalink: true } }]
validation: { anchors: warn, unrecognized_links: warn }
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options: { show_root_heading: true, show_source: false, show_bases: false }
nav:
  - Home: README.md
  - Leaderboard: results/leaderboard/README.md
  - Tutorials:
      - docs/tutorials/first-benchmark.md
      - docs/tutorials/your-defence.md
      - docs/tutorials/your-attack.md
      - docs/tutorials/auditing.md
      - docs/tutorials/event-log.md
  - Guides:
      - docs/choosing.md
      - docs/data.md
      - docs/plugins.md
      - docs/paper.md
      - docs/attack.md
      - docs/audit.md
      - docs/harden.md
      - docs/typed.md
      - docs/targeted.md
      - docs/certificates.md
      - docs/injection.md
      - docs/temporal.md
      - docs/backends.md
      - docs/clusters.md
      - docs/python.md
  - Results:
      - docs/leaderboard.md
      - docs/reevaluation.md
      - docs/strength.md
      - docs/published.md
      - docs/performance.md
      - docs/speed.md
  - Reference:
      - docs/config.md
      - docs/protocol.md
      - docs/methods.md
      - docs/formats.md
      - docs/api.md
      - docs/glossary.md
      - docs/bibliography.md
      - docs/architecture.md
  - CHANGELOG.md
