# DESCRIPTION

Ranks where a recording's samples fell, as a table, as a tree of callers or
callees, as folded stacks, or as a flame graph in one SVG file. It does the same
for the stacks in a map, and compares two recordings. A binary that changed since the recording
gives a warning, and no names.

# EXAMPLES

```
probelet record -g -- ./server && probelet report
probelet report --flamegraph profile.svg
probelet report --diff old.data --children
probelet record -g -e writes -- make && probelet report --callers write
```

# SEE ALSO

*probelet*(1), *probelet-record*(1)
