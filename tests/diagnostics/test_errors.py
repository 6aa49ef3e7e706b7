import pickle

import pytest

from lyra_dsl.diagnostics import Diagnostic, Source, Span, WorldError


def at(text, part):
    return Span(Source("w.yaml", text), text.index(part), text.index(part) + len(part))


def lines(text, part):
    return str(Diagnostic("wrong", at(text, part))).split("\n")


def test_layout():
    assert str(WorldError("unknown name `bta`", at("outcomes:\n  y: bta + 1\n", "bta"), "did you mean `beta`?")) == (
        "w.yaml:2:6: unknown name `bta`\n  2 |   y: bta + 1\n    |      ^^^\n    = hint: did you mean `beta`?"
    )


def test_without_a_place():
    assert str(WorldError("wrong", hint="mend it")) == "wrong\n  hint: mend it"


@pytest.mark.parametrize(
    ("text", "part", "carets"),
    [
        ("结果: 年龄", "年龄", "      ^^^^"),
        ("e\u0301: x", "x", "   ^"),
        ("a:\tx", "x", "      ^"),
        ("\x1b x", "x", "     ^"),
    ],
)
def test_carets_stand_under_what_a_terminal_shows(text, part, carets):
    assert lines(text, part)[2] == f"    | {carets}"


def test_each_line_of_a_span_is_underlined():
    assert lines("\n" * 8 + "y: a +\n  bb # c", "a +\n  bb")[1:] == [
        "   9 | y: a +",
        "     |    ^^^",
        "  10 |   bb # c",
        "     |   ^^",
    ]


def test_a_long_line_is_trimmed_around_the_caret():
    _, code, carets = lines("a + " * 5000 + "here" + " + a" * 5000, "here")
    assert len(code) < 200
    assert code.count("…") == 2
    assert (code.index("here"), carets.count("^")) == (carets.index("^"), 4)


def test_a_long_quotation_is_cut_but_not_the_words_between_two():
    between = "word " * 40
    assert str(WorldError(f"`{'x' * 999}` {between}`y`")) == f"`{'x' * 100}…` {between}`y`"


def test_control_characters_never_reach_the_terminal():
    nasty = "\x1b[2J\x07\r\u202e\x9b\udc80"
    shown = str(WorldError(nasty, Span(Source(nasty, nasty), 0, 3), nasty))
    assert shown.replace("\n", "").isprintable()
    assert shown.count("\\x1b[2J") == 4


def test_a_flood_of_errors_is_counted():
    error = WorldError.of(Diagnostic(f"mistake {k % 250}") for k in range(500))
    assert len(error.diagnostics) == 250
    assert str(error).endswith("mistake 99\n\n... and 150 more")


def test_errors_cross_processes():
    error = WorldError("wrong", at("a: b", "b"), "mend it")
    assert str(pickle.loads(pickle.dumps(error))) == str(error)
