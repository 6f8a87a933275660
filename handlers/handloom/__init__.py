"""Typed handlers and durable background jobs."""
