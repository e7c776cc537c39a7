"""Telling literal from figurative uses, with a frozen encoder and a linear head."""
