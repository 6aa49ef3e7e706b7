"""Fits estimators to many samples at once, with the sandwich variance of their stacked estimating equations.

Every array has a leading axis of replications. No operation mixes two of them, and none adds in an order that depends
on the others, so a replication's result is the same to the last bit in any batch.

    samples      draws what an estimator reads, for many seeds, and fits it: start here
    stacks       groups samples of about one length into rectangular arrays
    runs         sums samples or clusters where they lie, end to end
    equations    what an estimator's stages need from a sample, and its independent units
    solver       solves the stages in order, and goes backwards through them for the `sandwich`
    crossings    carries fitted values from some rows to others, as `lag` does
    least_squares, likelihood, cox
                 each solve one kind of model, from a `design` and by `newton`'s method
    absorption   spares a linear model the dummies of large factors, by taking out their `group_effects`
    reuse        does the work on columns that scenarios share once
    risk_sets    sums over the rows that are at risk, from `running_sums`
"""

from lyra_dsl.fitting.equations import StackedEquations
from lyra_dsl.fitting.samples import fit_samples, sample_fitter
from lyra_dsl.fitting.solver import BatchEstimates, solve

__all__ = ["BatchEstimates", "StackedEquations", "fit_samples", "sample_fitter", "solve"]
