"""`python -m clonetk`, which is also how `accelerate launch` starts it."""

from clonetk.cli.app import main

if __name__ == "__main__":
    main()
