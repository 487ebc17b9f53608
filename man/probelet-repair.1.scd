# DESCRIPTION

A recording whose writer was killed, or ran out of disk, can be read by
probelet but not by perf. This replaces it with a finished copy, and keeps
the cut one as _FILE.old_.

# EXAMPLES

```
probelet repair perf.data
```

# SEE ALSO

*probelet*(1), *probelet-record*(1)
