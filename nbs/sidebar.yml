# Every notebook is listed here once. A page takes longer to render the longer its sidebar is, so the book has five.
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
            - tutorials/insurance.ipynb
            - tutorials/disease.ipynb
            - tutorials/sports.ipynb
            - tutorials/roads.ipynb
            - tutorials/experiments.ipynb
            - tutorials/regression.ipynb
            - tutorials/hospitals.ipynb
            - tutorials/reorder.ipynb
            - tutorials/alerts.ipynb
        - section: Methods
          contents:
            - choosing.ipynb
            - experiments/model_card.ipynb
            - experiments/panels.ipynb
            - experiments/alerts.ipynb
            - experiments/related_counts.ipynb
            - experiments/benchmarks.ipynb
            - experiments/panel_benchmarks.ipynb
        - glossary.ipynb
    - id: priors
      title: Priors and estimators
      style: floating
      collapse-level: 1
      contents:
        - section: Data and their likelihood
          contents:
            - families/family.ipynb
            - families/poisson.ipynb
            - families/counts.ipynb
            - families/binomial.ipynb
            - families/normal.ipynb
            - families/names.ipynb
            - families/window.ipynb
            - families/ranges.ipynb
            - families/bins.ipynb
            - families/similar.ipynb
            - families/pooling.ipynb
            - families/rising.ipynb
        - section: Priors and posteriors
          contents:
            - priors/mixture.ipynb
            - priors/bayes.ipynb
            - priors/posterior.ipynb
            - priors/components.ipynb
            - priors/quantiles.ipynb
            - priors/sums.ipynb
            - priors/together.ipynb
            - priors/knots.ipynb
            - priors/profile.ipynb
            - priors/least_favourable.ipynb
            - priors/frequencies.ipynb
        - section: Estimators
          contents:
            - estimators/protocol.ipynb
            - estimators/methods.ipynb
            - estimators/mle.ipynb
            - estimators/robbins.ipynb
            - estimators/erm.ipynb
            - estimators/oracle.ipynb
            - estimators/gamma.ipynb
            - estimators/conjugate.ipynb
            - estimators/npmle.ipynb
            - estimators/gradient.ipynb
            - estimators/weights.ipynb
            - estimators/atoms.ipynb
            - estimators/truncated.ipynb
            - estimators/auto.ipynb
            - estimators/spikes.ipynb
            - estimators/humps.ipynb
            - estimators/guard.ipynb
            - estimators/shortfall.ipynb
            - estimators/stacks.ipynb
            - estimators/thesis.ipynb
            - estimators/suitability.ipynb
            - estimators/chi_square.ipynb
            - estimators/checked.ipynb
            - estimators/contract.ipynb
    - id: networks
      title: The networks
      style: floating
      collapse-level: 1
      contents:
        - section: The networks
          contents:
            - networks/panel_network.ipynb
            - networks/panel_head.ipynb
            - networks/panel_input.ipynb
            - networks/candidates.ipynb
            - networks/prior_network.ipynb
            - networks/grid.ipynb
            - networks/plain.ipynb
            - networks/evidence.ipynb
            - networks/batches.ipynb
            - networks/thesis.ipynb
            - networks/layers.ipynb
            - networks/checkpoint.ipynb
        - section: Training the networks
          contents:
            - training/loop.ipynb
            - training/muon.ipynb
            - training/modules.ipynb
            - training/panel_prior.ipynb
            - training/panel_task.ipynb
            - training/priors.ipynb
            - training/prior_batches.ipynb
            - training/prior_task.ipynb
            - training/thesis_priors.ipynb
            - training/thesis_task.ipynb
            - training/joint_priors.ipynb
            - training/joint_task.ipynb
            - experiments/train_panel.ipynb
            - experiments/train_prior.ipynb
            - experiments/train.ipynb
            - experiments/train_joint.ipynb
    - id: structure
      title: Side information
      style: floating
      collapse-level: 1
      contents:
        - section: Covariates
          contents:
            - covariates/regression.ipynb
            - covariates/design.ipynb
            - covariates/evidence.ipynb
            - covariates/elimination.ipynb
            - covariates/baselines.ipynb
            - covariates/spread.ipynb
            - covariates/effects.ipynb
            - families/links.ipynb
        - section: Histories and maps
          contents:
            - panels/result.ipynb
            - priors/lognormal.ipynb
            - panels/rows.ipynb
            - panels/periods.ipynb
            - panels/window.ipynb
            - panels/anomalies.ipynb
            - panels/peaks.ipynb
            - panels/transformer.ipynb
            - panels/missing.ipynb
            - panels/equations.ipynb
            - panels/scales.ipynb
            - panels/regression.ipynb
            - panels/neighbours.ipynb
            - panels/baselines.ipynb
            - panels/effects.ipynb
            - panels/levels.ipynb
            - panels/filter.ipynb
            - panels/variances.ipynb
            - panels/state_space.ipynb
            - panels/learning.ipynb
            - panels/forecasts.ipynb
            - panels/ratios.ipynb
            - panels/latest.ipynb
            - panels/fitting.ipynb
            - panels/fit.ipynb
            - panels/partitions.ipynb
            - panels/backtest.ipynb
            - panels/summary.ipynb
            - panels/alerts.ipynb
            - panels/cells.ipynb
            - panels/horizon.ipynb
            - panels/outbreaks.ipynb
            - panels/providers.ipynb
            - tables/histories.ipynb
        - section: Several counts a unit
          contents:
            - joint/vectors.ipynb
            - joint/priors.ipynb
            - joint/robbins.ipynb
            - joint/npmle.ipynb
            - joint/network.ipynb
            - joint/averaged.ipynb
            - joint/related.ipynb
            - joint/factors.ipynb
            - joint/clusters.ipynb
            - joint/overlap.ipynb
            - joint/methods.ipynb
            - joint/fit.ipynb
            - joint/cells.ipynb
            - joint/result.ipynb
            - tables/joint_table.ipynb
    - id: results
      title: Results, tables and files
      style: floating
      collapse-level: 1
      contents:
        - section: Fitting and deciding
          contents:
            - fitting/fit.ipynb
            - fitting/result.ipynb
            - fitting/prediction.ipynb
            - fitting/totals.ipynb
            - fitting/decisions.ipynb
            - fitting/ranking.ipynb
            - fitting/credibility.ipynb
            - fitting/before_after.ipynb
            - covariates/units.ipynb
            - covariates/model.ipynb
            - covariates/consistency.ipynb
            - covariates/shared_errors.ipynb
            - fitting/fitted.ipynb
            - fitting/paths.ipynb
        - section: Tables
          contents:
            - tables/table.ipynb
            - tables/spec.ipynb
            - tables/groups.ipynb
            - tables/analysis.ipynb
            - tables/events.ipynb
            - tables/comparison.ipynb
            - tables/encoder.ipynb
            - frames/frames.ipynb
            - frames/partitions.ipynb
            - tables/partitions.ipynb
            - tables/columns.ipynb
        - section: Plots and the report
          contents:
            - show/summary.ipynb
            - show/plots.ipynb
            - show/panels.ipynb
            - show/axes.ipynb
            - show/report.ipynb
            - show/findings.ipynb
            - show/sheet.ipynb
            - show/checks.ipynb
            - show/page.ipynb
            - show/history.ipynb
            - show/providers.ipynb
        - section: Files
          contents:
            - files/reading.ipynb
            - files/limits.ipynb
            - files/text.ipynb
            - files/layout.ipynb
            - files/numbers.ipynb
            - files/cells.ipynb
            - files/workbooks.ipynb
            - files/parquet.ipynb
            - files/writing.ipynb
            - files/folders.ipynb
            - files/fits.ipynb
            - files/records.ipynb
            - files/arrays.ipynb
            - files/learned.ipynb
            - files/models.ipynb
            - files/rounding.ipynb
            - files/versions.ipynb
        - section: The command line
          contents:
            - cli/package.ipynb
            - cli/flags.ipynb
            - cli/inputs.ipynb
            - cli/commands.ipynb
            - cli/forecasts.ipynb
            - datasets/examples.ipynb
            - datasets/lahman.ipynb
    - id: design
      title: The design, and the rest
      style: floating
      collapse-level: 1
      contents:
        - developing.ipynb
        - package.ipynb
        - section: Foundations
          contents:
            - base/errors.ipynb
            - base/checks.ipynb
            - base/notices.ipynb
            - base/atomic.ipynb
            - base/display.ipynb
            - base/threads.ipynb
        - section: Entry points
          contents:
            - main.ipynb
            - demo.ipynb
        - section: Proportions and regression
          contents:
            - binomial.ipynb
            - regression/package.ipynb
            - regression/ridge.ipynb
            - regression/validation.ipynb
            - regression/ard.ipynb
            - regression/spike_slab.ipynb
            - regression/noise.ipynb
            - regression/bases.ipynb
            - regression/gaussian_process.ipynb
            - regression/relevance.ipynb
            - regression/search.ipynb
            - regression/inputs.ipynb
            - regression/linear.ipynb
            - regression/kernels.ipynb
            - regression/chains.ipynb
    - id: studies
      title: Studies
      style: floating
      collapse-level: 1
      contents:
        - experiments/verdicts.ipynb
        - section: The thesis's proofs
          contents:
            - theory/package.ipynb
            - theory/layer.ipynb
            - theory/read_out.ipynb
            - theory/one_hot.ipynb
            - theory/compact.ipynb
            - theory/vanishing_regret.ipynb
        - section: The thesis's experiments
          contents:
            - experiments/prior_families.ipynb
            - experiments/architecture.ipynb
            - experiments/sample_size.ipynb
            - experiments/rate_range.ipynb
            - experiments/run_time.ipynb
            - experiments/real_data.ipynb
            - experiments/internals.ipynb
            - experiments/residual_updates.ipynb
        - section: The thesis's open questions
          contents:
            - experiments/features.ipynb
            - experiments/monotonicity.ipynb
            - experiments/training_setup.ipynb
            - experiments/training_length.ipynb
        - section: Tools for those experiments
          contents:
            - studies/thesis/regret.ipynb
            - studies/thesis/plackett_luce.ipynb
            - studies/thesis/lineup.ipynb
            - studies/thesis/regrets.ipynb
            - studies/thesis/contenders.ipynb
            - studies/thesis/plain_em.ipynb
            - studies/thesis/timing.ipynb
            - studies/thesis/two_period.ipynb
            - studies/thesis/forecasts.ipynb
            - studies/thesis/activations.ipynb
            - studies/thesis/probes.ipynb
            - studies/thesis/autoencoder.ipynb
            - studies/thesis/variants.ipynb
            - studies/thesis/runs.ipynb
            - studies/thesis/presentation.ipynb
            - studies/thesis/claims.ipynb
        - section: Benchmarks
          contents:
            - experiments/regression_benchmark.ipynb
            - studies/benchmarks/scenarios.ipynb
            - studies/benchmarks/other_scenarios.ipynb
            - studies/benchmarks/simulation.ipynb
            - studies/benchmarks/stress.ipynb
            - studies/benchmarks/speed.ipynb
            - studies/benchmarks/footprint.ipynb
            - studies/benchmarks/files.ipynb
            - studies/benchmarks/panel_worlds.ipynb
            - studies/benchmarks/panels.ipynb
            - studies/benchmarks/panel_ablations.ipynb
            - studies/benchmarks/seasonal_panels.ipynb
            - studies/benchmarks/related.ipynb
            - studies/benchmarks/outbreaks.ipynb
            - studies/benchmarks/total_coverage.ipynb
        - section: Reading real data
          contents:
            - studies/data/hockey.ipynb
            - studies/data/baseball.ipynb
            - studies/data/books.ipynb
