"""The jobs of `/cron`: when they are due, and one run of one as a policy on the supervisor."""
