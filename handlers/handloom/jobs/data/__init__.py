"""Job data: the stored maps that configure a job, and the typed ways to read them."""
