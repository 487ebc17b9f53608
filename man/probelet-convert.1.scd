# DESCRIPTION

Writes a recording as CTF, as JSON, as a timeline for Perfetto, or as a pprof
profile. The output appears whole or not at all, and nothing is overwritten
without *-f*. *probelet data convert* is the same command under perf's name
for it.

# EXAMPLES

```
probelet convert --to-ctf trace.ctf && babeltrace2 trace.ctf
probelet convert -i slow.data --to-perfetto timeline.json
```

# SEE ALSO

*probelet*(1), *probelet-record*(1), *probelet-script*(1)
