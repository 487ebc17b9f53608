# DESCRIPTION

Ranks where a recording's samples fell, as a table, as folded stacks, or
as a flame graph in one SVG file. A binary that changed since the recording
gives a warning, and no names.

# EXAMPLES

```
probelet record -g -- ./server && probelet report
probelet report --flamegraph profile.svg
```

# SEE ALSO

*probelet*(1), *probelet-record*(1)
