"""No option that is given twice loses a value in silence."""

import pytest
import typer.main
from support.commands import lyra

from lyra_dsl.cli.app import lyra as application

SINGLE = [
    (name, option.opts)
    for name, command in typer.main.get_command(application).commands.items()
    for option in command.params
    if option.param_type_name == "option" and not option.multiple and not option.is_flag
]


@pytest.mark.parametrize(("command", "spellings"), SINGLE, ids=str)
def test_an_option_of_one_value_is_refused_a_second(command, spellings):
    result = lyra(command, "l0", spellings[0], 1, spellings[-1], 2, exits=2)
    assert f"{spellings[-1]} takes one value, but is given 2 times" in result.stderr


@pytest.mark.parametrize(
    "command",
    [
        "sample l0 -p ate=1 --param ate=2",
        "sample l0 --do treat=1 --do treat=0",
        "sample binary --do x0=1 --do x[0]=2",
        "truth binary cate --at x=1 --at x=2",
    ],
)
def test_a_name_is_refused_a_second_value(command):
    assert "twice" in lyra(*command.split(), exits=2).stderr


def test_rows_given_twice_are_crossed():
    sample = ["sample", "switchback", "--seed", 1, "--rows"]
    assert lyra(*sample, "cluster", "--rows", "period").stdout == lyra(*sample, "cluster,period").stdout


def test_a_flag_may_be_repeated():
    assert lyra("truth", "l0", "--json", "--json").stdout == lyra("truth", "l0", "--json").stdout
