# The site's look. nbs/_quarto.yml pulls this in, and nbs/sidebar.yml lists the pages.
format:
  html:
    theme: [cosmo, theme/site.scss]
    toc: true
    code-overflow: wrap
    grid:
      sidebar-width: 290px
      body-width: 950px
      margin-width: 170px
    html-math-method: mathml # needs no network
    filters: [theme/links.lua]
    include-in-header: theme/search.html

website:
  page-navigation: true
  navbar:
    background: primary
    search: true
    left:
      - { text: Guide, href: index.ipynb }
      - { text: Reference, href: reference/index.qmd }
      - { text: Chapters, href: priors/mixture.ipynb }
      - { text: The thesis, href: experiments/verdicts.ipynb }
