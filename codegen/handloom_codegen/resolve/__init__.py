"""From summaries to facts: follow names across modules, as importing them would."""
