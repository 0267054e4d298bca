project:
  type: website

metadata-files: [../_quarto.yml, nbdev.yml, sidebar.yml]
