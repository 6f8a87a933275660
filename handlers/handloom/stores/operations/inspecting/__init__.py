"""What operators read through `app.admin`: jobs by filter, queues, workers and failures."""
