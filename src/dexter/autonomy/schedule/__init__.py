"""Having the system's own scheduler start a loop: launchd, systemd or cron."""
