project:
  type: website

# tools/reference.py writes reference/sidebar.yml. It comes first, since a page takes the first sidebar that lists it.
metadata-files: [../_quarto.yml, nbdev.yml, reference/sidebar.yml, sidebar.yml]
