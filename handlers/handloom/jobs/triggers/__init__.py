"""Recurring triggers: defining them and firing them."""
