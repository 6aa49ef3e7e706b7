"""The worlds under cases/. A folder names the weakest method that may answer its worlds, or says `refuse`.

A world to refuse starts with the stage that must refuse it and a pattern for the message. `# <-` marks the lines at
which the error may point.
"""

import re
from pathlib import Path

import pytest
from support.pins import assert_truth, read_pins, read_spec

import lyra_dsl

CASES = sorted(Path(__file__).with_name("cases").rglob("*.yaml"))
ANSWERED = [path for path in CASES if path.parent.name != "refuse"]
REFUSED = [path for path in CASES if path.parent.name == "refuse"]


def plain_means(path):
    """The pinned truths of the form E[e], which a sample's column estimates directly."""
    entries = read_spec(path)["truth"]
    for name, (value, _) in read_pins(path).items():
        entry = entries[name]
        if entry.startswith("E[") and entry.endswith("]") and not re.search(r"\||[EP]\[", entry[2:]):
            yield f"1*({entry[2:-1]})", value


def each(paths):
    return pytest.mark.parametrize("path", paths, ids=lambda path: path.stem)


@pytest.mark.slow
@each(ANSWERED)
def test_truths_have_their_pinned_values(path):
    # Without its pins, so that nothing can answer by reading them.
    world = lyra_dsl.loads(path.read_text(encoding="utf-8").partition("\nexpect:")[0])
    assert len(world.sample(seed=1)) > 0
    truths = world.ground_truth()
    relative_error = 1e-2 if path.parent.parent.name == "levels" else 1e-3
    for name, (value, _) in read_pins(path).items():
        assert_truth(truths[name], value, weakest=path.parent.name.replace("any", "monte_carlo"))
        assert truths[name].error <= (relative_error * abs(value) or 1e-3)


@each([path for path in ANSWERED if path.parent.parent.name != "levels" and any(plain_means(path))])
def test_samples_average_to_the_pinned_values(path):
    means = dict(plain_means(path))
    sample = lyra_dsl.load(path).sample(20_000, seed=2, include=list(means))
    for expression, value in means.items():
        column = sample[expression].astype(float)
        assert column.mean() == pytest.approx(value, abs=5 * column.sem() + 1e-4)


def run_until(stage, path):
    world = lyra_dsl.load(path)
    match stage.split():
        case ["sample"]:
            world.sample(seed=1)
        case ["truth", name]:
            float(world.ground_truth()[name].value)


@each(REFUSED)
def test_a_bad_world_is_refused_at_its_line(path, tmp_path):
    header, *marked = path.read_text(encoding="utf-8").splitlines()
    stage, pattern = re.fullmatch(r"# refuse by (.+), saying /(.*)/", header).groups()
    source = [line.removesuffix("  # <-") for line in marked]
    bare = tmp_path / "world.yaml"
    bare.write_text("\n".join(source), encoding="utf-8")

    with pytest.raises(lyra_dsl.WorldError) as refusal:
        run_until(stage, bare)

    place = re.escape(str(bare)) + r":(\d+):\d+"
    pointed_at = [marked[int(number) - 1] for number in re.findall(place, str(refusal.value))]
    assert any(line.endswith("# <-") for line in pointed_at)
    # The cause must be in the message's own words, not in its path or its excerpt of the file.
    excerpts = tuple(line.strip() for line in source if ": " in line)
    own_words = [line for line in re.sub(place, "", str(refusal.value)).splitlines() if not line.endswith(excerpts)]
    assert re.search(pattern, " ".join(own_words), re.IGNORECASE)
