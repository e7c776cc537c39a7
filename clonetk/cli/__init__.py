"""The command line: thin commands, and the only code that prints or exits.

Every run imports all the commands, so they reach the library through the `clonetk` package, whose
names load on first use.
"""
