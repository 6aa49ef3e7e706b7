import sys

import doubleml
import numpy as np
import pandas as pd
import pytest
from doubleml.plm.datasets import make_lplr_LZZ2020 as doubleml_generator

import lyra_dsl
from lyra_dsl import zoo
from lyra_dsl.zoo import make_lplr_LZZ2020

NAMES = {
    "DGPLevel0": "l0",
    "DGPLevel1": "l1",
    "SwitchbackDGP": "switchback",
    "BinaryDGP": "binary",
    "CountDGP": "count",
    "RevenueDGP": "revenue",
    "RatioDGP": "ratio",
    "SurvivalDGP": "survival",
    "FunnelDGP": "funnel",
    "StaggeredPanelDGP": "staggered_panel",
    "MarketplaceDGP": "marketplace",
}


@pytest.mark.parametrize(("known_as", "name"), NAMES.items())
def test_each_name_gives_its_built_in(known_as, name):
    world = getattr(zoo, known_as)()
    assert isinstance(world, lyra_dsl.DGP)
    assert world.name == name


def test_params_go_by_keyword():
    assert zoo.BinaryDGP(beta=0.25).ground_truth().extra["logit_beta"] == 0.25
    with pytest.raises(lyra_dsl.WorldError, match="beta"):
        zoo.BinaryDGP(betta=0.25)


@pytest.mark.parametrize("treatment", ["continuous", "binary"])
@pytest.mark.parametrize("form", ["DataFrame", "pd.DataFrame", pd.DataFrame])
def test_a_frame_is_laid_out_as_doublemls(form, treatment):
    arguments = {"n_obs": 30, "dim_x": 14, "return_type": form, "treatment": treatment}
    ours, theirs = make_lplr_LZZ2020(**arguments), doubleml_generator(**arguments)
    assert ours.shape == theirs.shape
    pd.testing.assert_series_equal(ours.dtypes, theirs.dtypes)


@pytest.mark.parametrize("form", ["array", "np.ndarray", "np.array", np.ndarray])
def test_arrays_are_laid_out_as_doublemls_and_hold_the_frame(form):
    ours, theirs = make_lplr_LZZ2020(30, return_type=form, seed=1), doubleml_generator(30, return_type=form)
    assert [(part.shape, part.dtype) for part in ours] == [(part.shape, part.dtype) for part in theirs]
    assert all(part.flags.writeable for part in ours)
    np.testing.assert_array_equal(np.column_stack(ours), make_lplr_LZZ2020(30, return_type="DataFrame", seed=1))


@pytest.mark.parametrize("form", ["DoubleMLData", doubleml.DoubleMLData])
def test_doubleml_data_keeps_the_true_probability_out_of_the_covariates(form):
    data = make_lplr_LZZ2020(30, dim_x=13, return_type=form)
    assert (data.y_col, data.d_cols, data.x_cols) == ("y", ["d"], [f"X{j}" for j in range(1, 14)])


def test_the_sample_is_the_worlds():
    params = {"alpha": 2, "balanced_r0": False, "treatment": "binary_unbalanced", "variant": "doubleml"}
    expected = lyra_dsl.load("lzz2020", **params).sample(40, seed=3, include=["p"])
    frame = make_lplr_LZZ2020(40, return_type="DataFrame", seed=3, **params)
    np.testing.assert_array_equal(frame[expected.columns], expected)


def test_numpys_global_seed_makes_a_script_reproducible():
    def script():
        np.random.seed(7)
        return [make_lplr_LZZ2020(10, return_type="DataFrame") for _ in range(2)]

    (first, second), (first_again, second_again) = script(), script()
    assert first.equals(first_again)
    assert second.equals(second_again)
    assert not first.equals(second)


@pytest.mark.parametrize(
    ("name", "value"), [("return_type", "list"), ("dim_x", 12), ("treatment", "ternary"), ("alpha", [1, 2])]
)
def test_a_bad_argument_is_named(name, value):
    with pytest.raises(lyra_dsl.WorldError, match=name):
        make_lplr_LZZ2020(**{name: value})


def test_without_doubleml_the_error_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "doubleml", None)
    with pytest.raises(lyra_dsl.WorldError, match=r"lyra-dsl\[doubleml\]"):
        make_lplr_LZZ2020(10)


@pytest.mark.parametrize("return_type", ["DataFrame", "array"])
def test_every_form_refuses_a_size_that_is_no_number(return_type):
    with pytest.raises(lyra_dsl.WorldError, match="whole number"):
        make_lplr_LZZ2020(None, return_type=return_type)
