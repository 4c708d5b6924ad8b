# `perceptron._backend.protocol` documents this interface. A compiled dispatch target
# has the signatures of the reference implementation, and adds the tagger.
from typing import Any

from perceptron._backend.protocol import CompiledTagger
from perceptron._backend.reference import *  # noqa: F403

def make_tagger(
    model: Any, tagdict: dict[str, str], is_training: bool, /
) -> CompiledTagger: ...
def get_supported_targets() -> list[str]: ...
