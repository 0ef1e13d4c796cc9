"""Wording incidents, and the channels that carry them."""
