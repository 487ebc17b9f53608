# DESCRIPTION

Ranks where a recording's samples fell, as a table, as a tree of callers or
callees, as folded stacks, or as a flame graph in one SVG file. It does the same
for the stacks in a map, and compares two recordings. A binary that changed since the recording
gives a warning, and no names.

For a recording from *record --wall*, these views show microseconds of
wall-clock time, with the thread's state as the last frame. *--threads* lists
each thread's time in each state. *--critical-path* follows wake-ups, forks and
exits back from the command's end, and ranks what that end waited for.

# EXAMPLES

```
probelet record -g -- ./server && probelet report
probelet report --flamegraph profile.svg
probelet report --diff old.data --children
probelet record -g -e writes -- make && probelet report --callers write
probelet record --wall -- make -j2 && probelet report --critical-path
```

# SEE ALSO

*probelet*(1), *probelet-record*(1)
