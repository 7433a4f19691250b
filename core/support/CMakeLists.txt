# Headers alone, which Tenon::abi brings along.
tenon_expose_headers(support)
