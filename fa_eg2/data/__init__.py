"""Manifests, tables, clips, the token cache and corpora."""
