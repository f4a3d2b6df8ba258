"""From files in the inbox to rows in the lake."""
