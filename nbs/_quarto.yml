project:
  type: website

# tools/reference.py writes the last of these, with the reference's pages.
metadata-files: [../_quarto.yml, nbdev.yml, sidebar.yml, reference/sidebar.yml]
