"""Records, files, errors and signatures: what every command stands on."""
