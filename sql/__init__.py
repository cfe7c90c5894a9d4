"""The SQL files, installed as `careplus_sql`."""
