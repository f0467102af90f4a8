"""From folders, tables and manifests to data directories."""
