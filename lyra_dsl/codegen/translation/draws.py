"""Steps that draw random values."""

from lyra_dsl.codegen import expressions as py
from lyra_dsl.codegen.steps import DrawStep, Step
from lyra_dsl.codegen.translation.builder import Builder, step_of
from lyra_dsl.codegen.translation.rounding import generator_of, inverse_of
from lyra_dsl.library import Draw
from lyra_dsl.runtime.random.noise import words
from lyra_dsl.runtime.random.variates import uniform


@step_of.register
def _draw(node: Draw, b: Builder) -> Step:
    shapes = b.floats(node.shapes)
    if generator := generator_of(node):
        return generated(b, generator, node, *shapes)
    uniforms = b.broadcast(generated(b, uniform, node), node.levels)
    inverted = py.call(inverse_of(node), uniforms, *[b.aligned(shape, node.levels) for shape in shapes])
    return b.from_array(inverted, float, node.levels)


def generated(b: Builder, generator: object, draw: Draw, *shapes: Step, dtype: type = float) -> Step:
    """The generator's values, from the draw's random bits and some scalars."""
    expression = py.call(generator, py.call(words, b.counters(draw.levels), draw.key), *shapes)
    if draw.levels and not shapes:
        return b.step(expression, dtype, draw.levels, DrawStep, is_random=True, generator=generator, key=draw.key)
    return b.from_array(expression, dtype, draw.levels, is_random=True)
