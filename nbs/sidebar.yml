website:
  sidebar:
    contents:
      - index.ipynb
      - section: Tutorials
        contents:
          - tutorials/insurance.ipynb
          - tutorials/disease.ipynb
          - tutorials/sports.ipynb
          - tutorials/regression.ipynb
      - section: Choosing a method
        contents:
          - choosing.ipynb
          - estimators/methods.ipynb
          - experiments/model_card.ipynb
      - section: Using it
        contents:
          - package.ipynb
          - fitting/fit.ipynb
          - fitting/result.ipynb
          - fitting/prediction.ipynb
          - tables/groups.ipynb
          - tables/answers.ipynb
          - structure/covariates.ipynb
          - estimators/truncated.ipynb
          - tables/matrix.ipynb
          - tables/partitions.ipynb
          - fitting/decisions.ipynb
          - fitting/ranking.ipynb
          - tables/comparison.ipynb
          - show/plots.ipynb
          - show/report.ipynb
          - files/reading.ipynb
          - files/writing.ipynb
          - files/fits.ipynb
          - cli/flags.ipynb
          - files/folders.ipynb
          - section: Behind the scenes
            contents:
              - structure/units.ipynb
              - fitting/totals.ipynb
              - show/summary.ipynb
              - base/display.ipynb
              - tables/frames.ipynb
              - tables/summaries.ipynb
              - show/page.ipynb
              - files/text.ipynb
              - files/numbers.ipynb
              - files/workbooks.ipynb
              - cli/commands.ipynb
              - main.ipynb
              - cli/demo.ipynb
              - base/errors.ipynb
              - base/atomic.ipynb
      - section: Counts and priors
        contents:
          - families/counts.ipynb
          - priors/mixture.ipynb
          - priors/posterior.ipynb
          - priors/components.ipynb
          - training/thesis_priors.ipynb
          - priors/least_favourable.ipynb
          - priors/window.ipynb
          - priors/frequencies.ipynb
          - section: Compiled loops
            contents:
              - base/compiled.ipynb
              - priors/loops.ipynb
              - priors/quantiles.ipynb
      - section: Classical estimators
        contents:
          - estimators/protocol.ipynb
          - estimators/mle.ipynb
          - estimators/robbins.ipynb
          - estimators/erm.ipynb
          - estimators/gamma.ipynb
          - estimators/oracle.ipynb
          - estimators/npmle.ipynb
          - estimators/gradient.ipynb
          - estimators/weights.ipynb
          - estimators/suitability.ipynb
      - section: The thesis's transformer
        contents:
          - networks/thesis.ipynb
          - training/attention.ipynb
          - training/thesis_task.ipynb
          - estimators/thesis.ipynb
          - networks/thesis_inference.ipynb
          - training/loop.ipynb
          - training/muon.ipynb
          - networks/checkpoint.ipynb
          - networks/loading.ipynb
          - experiments/train.ipynb
      - section: The prior transformer
        contents:
          - networks/prior_network.ipynb
          - networks/grid.ipynb
          - networks/evidence.ipynb
          - training/priors.ipynb
          - training/prior_task.ipynb
          - estimators/auto.ipynb
          - estimators/guard.ipynb
          - networks/inference.ipynb
          - experiments/train_prior.ipynb
      - section: Regression and proportions
        contents:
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
          - binomial.ipynb
          - section: Behind the scenes
            contents:
              - regression/inputs.ipynb
              - regression/linear.ipynb
              - regression/kernels.ipynb
              - regression/chains.ipynb
      - section: The thesis reproduced
        contents:
          - experiments/verdicts.ipynb
          - section: Proofs
            contents:
              - theory/package.ipynb
              - theory/layer.ipynb
              - theory/one_hot.ipynb
              - theory/compact.ipynb
              - theory/read_out.ipynb
              - theory/vanishing_regret.ipynb
          - section: Experiments
            contents:
              - experiments/prior_families.ipynb
              - experiments/architecture.ipynb
              - experiments/sample_size.ipynb
              - experiments/rate_range.ipynb
              - experiments/run_time.ipynb
              - experiments/real_data.ipynb
              - experiments/internals.ipynb
              - experiments/residual_updates.ipynb
          - section: Scoring
            contents:
              - studies/thesis/regret.ipynb
              - studies/thesis/paired.ipynb
              - studies/thesis/plackett_luce.ipynb
              - studies/thesis/regrets.ipynb
              - studies/thesis/lineup.ipynb
              - studies/thesis/contenders.ipynb
              - studies/thesis/plain_em.ipynb
              - studies/thesis/timing.ipynb
              - studies/thesis/two_period.ipynb
              - studies/thesis/forecasts.ipynb
              - studies/thesis/activations.ipynb
              - studies/thesis/probes.ipynb
              - studies/thesis/runs.ipynb
              - studies/thesis/presentation.ipynb
              - studies/thesis/published.ipynb
              - studies/thesis/claims.ipynb
          - section: Real data
            contents:
              - studies/data/hockey.ipynb
              - studies/data/baseball.ipynb
              - studies/data/books.ipynb
              - datasets/lahman.ipynb
              - studies/data/text.ipynb
      - section: Benchmarks
        contents:
          - experiments/benchmarks.ipynb
          - experiments/regression_benchmark.ipynb
          - section: How we measure
            contents:
              - studies/benchmarks/simulation.ipynb
              - studies/benchmarks/scenarios.ipynb
              - studies/benchmarks/stress.ipynb
              - studies/benchmarks/next_period.ipynb
              - studies/benchmarks/rivals.ipynb
              - studies/benchmarks/footprint.ipynb
      - developing.ipynb
