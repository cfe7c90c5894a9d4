"""The cron side: sources and date trackers."""
