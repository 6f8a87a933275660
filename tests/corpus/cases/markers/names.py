BAD_CRON = "every day"
