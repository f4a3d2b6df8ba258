"""From files in the inbox to rows in the lake.

`containers` cuts a file into blocks of JSON records, `readers` make spans and events of those, and
`settling` completes a span from the rest of its trace. `landing` drives them, exactly once a file.
"""
