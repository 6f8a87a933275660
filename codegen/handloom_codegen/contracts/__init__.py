"""What a program persists: recorded in contracts.json, compared between versions, and exported."""
