"""Forecast models, their selection and error measures. Arrays in, arrays out."""
