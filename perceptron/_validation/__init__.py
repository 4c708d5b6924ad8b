"""Validation and conversion of parameters, samples and labels."""
