# Every notebook is listed here once. The reference has a sidebar of its own, from tools/reference.py.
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
            - tutorials/regression.ipynb
        - section: Methods
          contents:
            - choosing.ipynb
            - experiments/model_card.ipynb
            - experiments/benchmarks.ipynb
        - glossary.ipynb
    - id: book
      title: How it works
      style: floating
      collapse-level: 1
      contents:
        - developing.ipynb
        - package.ipynb
        - section: Counts and their likelihood
          contents:
            - families/family.ipynb
            - families/poisson.ipynb
            - families/counts.ipynb
            - families/bins.ipynb
            - families/window.ipynb
            - families/pooling.ipynb
            - families/vectors.ipynb
        - section: Priors and posteriors
          contents:
            - priors/mixture.ipynb
            - priors/posterior.ipynb
            - priors/components.ipynb
            - priors/quantiles.ipynb
            - priors/profile.ipynb
            - priors/least_favourable.ipynb
            - priors/frequencies.ipynb
            - priors/bayes.ipynb
            - priors/joint.ipynb
        - section: Estimators
          contents:
            - estimators/protocol.ipynb
            - estimators/mle.ipynb
            - estimators/robbins.ipynb
            - estimators/erm.ipynb
            - estimators/gamma.ipynb
            - estimators/npmle.ipynb
            - estimators/gradient.ipynb
            - estimators/weights.ipynb
            - estimators/truncated.ipynb
            - estimators/oracle.ipynb
            - estimators/auto.ipynb
            - estimators/guard.ipynb
            - estimators/thesis.ipynb
            - estimators/suitability.ipynb
            - estimators/checked.ipynb
            - estimators/methods.ipynb
            - estimators/atoms.ipynb
            - estimators/shortfall.ipynb
            - estimators/stacks.ipynb
        - section: The networks
          contents:
            - networks/prior_network.ipynb
            - networks/grid.ipynb
            - networks/evidence.ipynb
            - networks/thesis.ipynb
            - networks/layers.ipynb
            - networks/checkpoint.ipynb
            - networks/batches.ipynb
            - networks/joint.ipynb
        - section: Covariates, histories and maps
          contents:
            - structure/units.ipynb
            - structure/model.ipynb
            - structure/covariates.ipynb
            - structure/design.ipynb
            - structure/evidence.ipynb
            - structure/baselines.ipynb
            - structure/effects.ipynb
            - structure/elimination.ipynb
            - structure/settled.ipynb
            - structure/spread.ipynb
        - section: Fitting and deciding
          contents:
            - fitting/fit.ipynb
            - fitting/fitted.ipynb
            - fitting/result.ipynb
            - fitting/prediction.ipynb
            - fitting/totals.ipynb
            - fitting/decisions.ipynb
            - fitting/ranking.ipynb
            - fitting/before_after.ipynb
            - fitting/credibility.ipynb
        - section: Tables and panels
          contents:
            - tables/spec.ipynb
            - tables/groups.ipynb
            - tables/answers.ipynb
            - tables/matrix.ipynb
            - tables/comparison.ipynb
            - tables/frames.ipynb
            - tables/partitions.ipynb
            - tables/events.ipynb
            - tables/table.ipynb
        - section: Plots and the report
          contents:
            - show/summary.ipynb
            - show/plots.ipynb
            - show/report.ipynb
            - show/page.ipynb
        - section: Files
          contents:
            - files/reading.ipynb
            - files/text.ipynb
            - files/numbers.ipynb
            - files/workbooks.ipynb
            - files/folders.ipynb
            - files/writing.ipynb
            - files/fits.ipynb
            - files/cells.ipynb
            - files/layout.ipynb
            - files/limits.ipynb
            - files/parquet.ipynb
        - section: The command line
          contents:
            - cli/flags.ipynb
            - cli/commands.ipynb
            - cli/demo.ipynb
            - cli/inputs.ipynb
            - datasets/lahman.ipynb
        - section: Training the networks
          contents:
            - training/loop.ipynb
            - training/muon.ipynb
            - training/modules.ipynb
            - training/priors.ipynb
            - training/prior_task.ipynb
            - training/thesis_priors.ipynb
            - training/thesis_task.ipynb
            - training/joint_priors.ipynb
            - training/joint_task.ipynb
            - experiments/train_prior.ipynb
            - experiments/train.ipynb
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
        - section: Foundations
          contents:
            - base/errors.ipynb
            - base/checks.ipynb
            - base/notices.ipynb
            - base/atomic.ipynb
            - base/display.ipynb
        - section: Entry points
          contents:
            - cli/package.ipynb
            - main.ipynb
            - demo.ipynb
            - evaluation/simulation.ipynb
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
            - studies/thesis/runs.ipynb
            - studies/thesis/presentation.ipynb
            - studies/thesis/claims.ipynb
        - section: Benchmarks
          contents:
            - experiments/regression_benchmark.ipynb
            - experiments/train_joint.ipynb
            - studies/benchmarks/scenarios.ipynb
            - studies/benchmarks/simulation.ipynb
            - studies/benchmarks/stress.ipynb
            - studies/benchmarks/speed.ipynb
            - studies/benchmarks/footprint.ipynb
        - section: Reading real data
          contents:
            - studies/data/hockey.ipynb
            - studies/data/baseball.ipynb
            - studies/data/books.ipynb
