"""Ratings and clicks: what each user would make of the items that they have not seen."""
