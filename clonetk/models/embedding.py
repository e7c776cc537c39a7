"""Sentence embeddings, from a sentence-transformers model."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from clonetk.core import progress

DEFAULT_MODEL = "sentence-transformers/all-MiniLM-L6-v2"

Embed = Callable[[Sequence[str]], NDArray[np.float32]]
"""Gives a row for each sentence."""

_STEP = 512
_LESS_MEMORY = "Give --device cpu, or name a smaller embedding model."


def load_embedder(name: str = DEFAULT_MODEL, device: str = "auto") -> Embed:
    """Load a model by hub name or folder. Its vectors are scaled to length 1."""
    from sentence_transformers import SentenceTransformer

    from clonetk.models.devices import memory_advice, pick_device
    from clonetk.models.loading import loading_errors

    place = str(pick_device(device))
    with memory_advice(_LESS_MEMORY), loading_errors(name):
        model = SentenceTransformer(
            name, device=place, trust_remote_code=False, model_kwargs={"weights_only": True}
        )
    # A sentence that holds "[SEP]" or "</s>" is text like any other.
    model.tokenizer.split_special_tokens = True

    def embed(sentences: Sequence[str]) -> NDArray[np.float32]:
        # In order of length, batches need little padding.
        order = np.argsort([len(sentence) for sentence in sentences], kind="stable")
        parts = []
        with memory_advice(_LESS_MEMORY), progress("embedding", len(order)) as advance:
            for start in range(0, len(order), _STEP):
                batch = [sentences[number] for number in order[start : start + _STEP]]
                parts.append(
                    model.encode(batch, normalize_embeddings=True, show_progress_bar=False)
                )
                advance(len(batch))
        return np.asarray(np.concatenate(parts)[np.argsort(order)], dtype=np.float32)

    return embed
