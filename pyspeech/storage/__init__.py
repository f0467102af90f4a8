"""Files: atomic writes, locks, versioned records, stamps, backups and text."""
