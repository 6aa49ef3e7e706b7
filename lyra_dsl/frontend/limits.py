"""The limits that docs/language.md states. Each lies well above real use, and past it comes a quick refusal."""

MAX_FILE_BYTES = 2_000_000
MAX_EXPANDED_CHARACTERS = 2_000_000  # of a file's keys and values, once its aliases are written out
MAX_YAML_DEPTH = 20
MAX_EXPRESSION_DEPTH = 100  # a run of one precedence, such as a long sum, is one level
MAX_NUMBER_CHARACTERS = 400
MAX_EXTENDS_DEPTH = 50
