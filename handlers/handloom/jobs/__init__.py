"""Jobs as an application sees them: enqueueing, handles, batches and the running attempt."""
