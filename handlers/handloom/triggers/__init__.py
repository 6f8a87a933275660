"""Recurring triggers: defining them, firing them, and operating them."""
