"""What each release promised: one JSON record a release, and the code that observes the same facts.

`python -m tests.released.record` adds the record of the present version. A record never changes.
"""
