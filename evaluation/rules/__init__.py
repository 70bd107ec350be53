"""Labelled sentences, and the fitting of the classifier that finds rules."""
