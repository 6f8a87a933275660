"""When things recur: cron expressions, intervals, recurrence rules and exclusions."""
