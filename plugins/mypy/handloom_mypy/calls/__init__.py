"""What the plugin checks at call sites, where plain types cannot."""
