"""Refusing more text than a text model should read for one request, before any is embedded."""

from votary.errors import TooLargeError
from votary.schema import Values
from votary.store import StoredModel

MAX_TOKENS = 100_000  # A small text model reads these in about half a minute.
_LEAST_TOKENS = 10  # A shorter text takes about as long as one of this many.


def check_text_size(model: StoredModel, values: Values) -> None:
    """Refuse rows whose distinct texts have over `MAX_TOKENS` tokens for a text model to read."""
    if model.text_model is None:
        return
    views = model.sentence_views
    texts = {str(values.texts[key]) for view in views for key in model.texts_read_by(view, values)}
    tokens = 0
    for count, text in enumerate(texts):
        tokens += max(len(model.text_model.tokens(text)), _LEAST_TOKENS)
        if tokens > MAX_TOKENS:
            raise TooLargeError(
                f"The request has {len(texts):,} different texts, and the limit for the text model "
                f"is {MAX_TOKENS:,} tokens, or about {count:,} such texts. Split it, or give the "
                "file to the `votary` command."
            )
