# The site's look. nbs/_quarto.yml pulls this in, and nbs/sidebar.yml orders the pages.
format:
  html:
    theme: cosmo
    css: styles.css
    toc: true
    code-overflow: wrap
    grid:
      body-width: 950px
      margin-width: 200px
    html-math-method: mathml # needs no network

website:
  navbar:
    background: primary
    search: true
  sidebar:
    style: floating
    collapse-level: 1
