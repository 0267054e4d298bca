# A notebook has a page if it is listed here. The others are source, and tools/build_site.py lists them on one page.
# The reference has a sidebar of its own, from tools/reference.py.
website:
  sidebar:
    - id: guide
      title: Guide
      style: floating
      collapse-level: 2
      contents:
        - index.ipynb
        - section: Tutorials
          contents:
            - tutorials/reorder.ipynb
            - tutorials/alerts.ipynb
            - tutorials/hospitals.ipynb
            - tutorials/insurance.ipynb
            - tutorials/disease.ipynb
            - tutorials/sports.ipynb
            - tutorials/roads.ipynb
            - tutorials/experiments.ipynb
            - tutorials/regression.ipynb
            - tutorials/own_prior.ipynb
        - section: Models
          contents:
            - choosing.ipynb
            - models/prior_transformer.ipynb
            - models/panel_transformer.ipynb
            - models/state_space.ipynb
            - models/related_counts.ipynb
        - section: Reference
          contents:
            - { text: Functions and commands, href: reference/index.qmd }
            - files.ipynb
            - periods.ipynb
            - glossary.ipynb
        - section: Accuracy and speed
          contents:
            - experiments/model_card.ipynb
            - experiments/panels.ipynb
            - experiments/alerts.ipynb
            - experiments/related_counts.ipynb
            - experiments/regression_benchmark.ipynb
            - experiments/benchmarks.ipynb
            - experiments/panel_benchmarks.ipynb
        - developing.ipynb
    - id: chapters
      title: Chapters
      style: floating
      collapse-level: 2
      contents:
        - section: Estimators
          contents:
            - priors/mixture.ipynb
            - estimators/gamma.ipynb
            - estimators/npmle.ipynb
            - estimators/robbins.ipynb
            - estimators/erm.ipynb
            - priors/least_favourable.ipynb
            - networks/prior_network.ipynb
            - estimators/guard.ipynb
            - networks/thesis.ipynb
        - section: Side information
          contents:
            - covariates/regression.ipynb
            - covariates/exposure.ipynb
            - covariates/student.ipynb
            - families/window.ipynb
            - families/ranges.ipynb
            - panels/neighbours.ipynb
        - section: Decisions
          contents:
            - fitting/decisions.ipynb
            - fitting/ranking.ipynb
            - fitting/credibility.ipynb
            - panels/before_after.ipynb
            - fitting/totals.ipynb
            - panels/calibration.ipynb
            - panels/alerts.ipynb
            - tables/comparison.ipynb
        - section: Training
          contents:
            - training/samplers.ipynb
            - experiments/train_prior.ipynb
            - experiments/train_panel.ipynb
            - experiments/train_joint.ipynb
            - experiments/train.ipynb
        - section: Regression
          contents:
            - binomial.ipynb
            - regression/package.ipynb
            - regression/ridge.ipynb
            - regression/ard.ipynb
        - source.qmd
    - id: thesis
      title: The thesis
      style: floating
      collapse-level: 2
      contents:
        - experiments/verdicts.ipynb
        - section: Its method
          contents:
            - training/thesis_priors.ipynb
            - studies/thesis/plackett_luce.ipynb
        - section: Its proofs
          contents:
            - theory/one_hot.ipynb
            - theory/compact.ipynb
            - theory/vanishing_regret.ipynb
        - section: Its experiments
          contents:
            - experiments/prior_families.ipynb
            - experiments/architecture.ipynb
            - experiments/sample_size.ipynb
            - experiments/rate_range.ipynb
            - experiments/run_time.ipynb
            - experiments/real_data.ipynb
            - experiments/internals.ipynb
            - experiments/residual_updates.ipynb
        - section: Its open questions
          contents:
            - experiments/features.ipynb
            - experiments/monotonicity.ipynb
            - experiments/training_setup.ipynb
            - experiments/training_length.ipynb
