"""Checks greencc's figures against independent ones, on the machine that it runs on."""
