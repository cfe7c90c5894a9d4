"""The domain: datasets, readers, rules, lake, ledger and warehouse."""
