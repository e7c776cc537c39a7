"""Finding expressions with no list: a frozen encoder, and small networks that link words."""
