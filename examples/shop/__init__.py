"""A small shop with several tenants: customers, orders and e-mail."""
