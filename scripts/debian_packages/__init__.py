"""Makes Tenon's Debian source tree, whose plugin packages follow from the plugins' manifests."""
