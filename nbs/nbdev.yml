project:
  output-dir: _docs

website:
  title: "eb_nbdev"
  site-url: "/"
  description: "Empirical Bayes rates from noisy counts"
  repo-branch: main
  repo-url: ""
