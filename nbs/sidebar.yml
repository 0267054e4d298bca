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
          - methods.ipynb
          - experiments/model_card.ipynb
      - section: Using it
        contents:
          - package.ipynb
          - api.ipynb
          - result.ipynb
          - prediction.ipynb
          - analysis/groups.ipynb
          - analysis/answers.ipynb
          - covariates.ipynb
          - estimators/truncated.ipynb
          - analysis/matrix.ipynb
          - analysis/partitions.ipynb
          - analysis/decisions.ipynb
          - analysis/ranking.ipynb
          - analysis/comparison.ipynb
          - analysis/plots.ipynb
          - analysis/reporting.ipynb
          - files/reading.ipynb
          - files/writing.ipynb
          - files/fits.ipynb
          - cli.ipynb
          - files/folders.ipynb
          - section: Behind the scenes
            contents:
              - rows.ipynb
              - totals.ipynb
              - summary.ipynb
              - display.ipynb
              - analysis/frames.ipynb
              - analysis/summaries.ipynb
              - analysis/page.ipynb
              - files/text.ipynb
              - files/numbers.ipynb
              - files/workbooks.ipynb
              - commands.ipynb
              - main.ipynb
              - demo.ipynb
              - errors.ipynb
              - atomic.ipynb
      - section: Counts and priors
        contents:
          - counts.ipynb
          - priors/mixture.ipynb
          - priors/posterior.ipynb
          - priors/components.ipynb
          - priors/families.ipynb
          - priors/least_favourable.ipynb
          - priors/window.ipynb
          - priors/frequencies.ipynb
          - section: Compiled loops
            contents:
              - compiled.ipynb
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
          - transformer/thesis.ipynb
          - transformer/attention.ipynb
          - transformer/thesis_task.ipynb
          - transformer/thesis_estimator.ipynb
          - transformer/thesis_inference.ipynb
          - transformer/training.ipynb
          - transformer/muon.ipynb
          - transformer/checkpoint.ipynb
          - transformer/loading.ipynb
          - experiments/train.ipynb
      - section: The prior transformer
        contents:
          - transformer/prior_network.ipynb
          - transformer/grid.ipynb
          - transformer/evidence.ipynb
          - transformer/training_priors.ipynb
          - transformer/prior_task.ipynb
          - transformer/prior_estimator.ipynb
          - estimators/guard.ipynb
          - transformer/inference.ipynb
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
              - scoring/regret.ipynb
              - scoring/paired.ipynb
              - scoring/plackett_luce.ipynb
              - evaluation/regrets.ipynb
              - evaluation/lineup.ipynb
              - evaluation/contenders.ipynb
              - evaluation/plain_em.ipynb
              - evaluation/timing.ipynb
              - evaluation/two_period.ipynb
              - evaluation/forecasts.ipynb
              - evaluation/activations.ipynb
              - evaluation/probes.ipynb
              - evaluation/runs.ipynb
              - evaluation/presentation.ipynb
              - evaluation/published.ipynb
              - evaluation/claims.ipynb
          - section: Real data
            contents:
              - datasets/hockey.ipynb
              - datasets/baseball.ipynb
              - datasets/books.ipynb
              - datasets/lahman.ipynb
              - datasets/text.ipynb
      - section: Benchmarks
        contents:
          - experiments/benchmarks.ipynb
          - experiments/regression_benchmark.ipynb
          - section: How we measure
            contents:
              - evaluation/simulation.ipynb
              - evaluation/scenarios.ipynb
              - evaluation/stress.ipynb
              - evaluation/next_period.ipynb
              - evaluation/rivals.ipynb
              - evaluation/footprint.ipynb
      - developing.ipynb
