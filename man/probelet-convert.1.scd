# DESCRIPTION

Writes a recording as CTF, as JSON, as a timeline for Perfetto, or as a pprof
profile. The output appears whole or not at all, and nothing is overwritten
without *-f*. *probelet data convert* is the same command under perf's name
for it.

Both timelines show processes, system calls, function calls, spans, counters and
events. *--to-perfetto* writes JSON. *--to-pftrace* writes Perfetto's own format,
which is smaller, and adds thread states, arrows from wakers, and samples for
flame graphs. Record with *--wall* for the states, and with *-e execs* for every
process's command line.

# EXAMPLES

```
probelet convert --to-ctf trace.ctf && babeltrace2 trace.ctf
probelet convert -i slow.data --to-perfetto timeline.json
probelet convert -i slow.data --to-pftrace timeline.pftrace
```

# SEE ALSO

*probelet*(1), *probelet-record*(1), *probelet-script*(1)
